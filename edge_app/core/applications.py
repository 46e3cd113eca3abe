"""The list of applications that a device can run."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from edge_app.core.interfaces import Application
from firmware.bundle import Bundle
from firmware.errors import FirmwareError

# Each is imported once it is needed: OpenCV alone would add half to a sound monitor's memory.
APPLICATIONS = {
    "scalpel": "edge_app.apps.scalpel.application:Scalpel",
    "conveyor": "edge_app.apps.conveyor.application:Conveyor",
    "boiler": "edge_app.apps.boiler.application:Boiler",
    "rivets": "edge_app.apps.rivets.application:Rivets",
}


def application_named(name: str, front_end: Mapping[str, Any]) -> Application:
    return resolve_name(APPLICATIONS[name])(front_end)


def application_of(bundle: Bundle) -> Application:
    name = bundle.manifest.application
    if name not in APPLICATIONS:
        raise FirmwareError(f"{bundle.name}: application {name!r} is not known here; upgrade Edgewarden")
    try:
        return application_named(name, bundle.manifest.front_end)
    except ValidationError as error:
        raise FirmwareError(f"{bundle.name}: its front-end settings are not valid; quantize again") from error
