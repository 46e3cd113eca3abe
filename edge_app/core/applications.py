"""Finds the installed applications by their entry points."""

import logging
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from pydantic import ValidationError

from edge_app.core.interfaces import Application
from edge_app.core.plugin import Plugin, RecordFormat
from firmware.bundle import Bundle
from firmware.errors import FirmwareError

ENTRY_POINT_GROUP = "edgewarden.applications"
log = logging.getLogger(__name__)


@cache
def plugins() -> dict[str, Plugin]:
    """By the application's name. One that does not load is left out, so that the others' monitors still run."""
    found = {}
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: each.name):
        try:
            found[entry_point.name] = entry_point.load()()
        except Exception as error:
            log.error("The application '%s' does not load (%r); install its package again", entry_point.name, error)
    return found


def plugin_named(name: str) -> Plugin:
    if name not in plugins():
        raise FirmwareError(f"application {name!r} is not known here; install its package, or upgrade Edgewarden")
    return plugins()[name]


def record_formats() -> list[RecordFormat]:
    return [plugin.records for plugin in plugins().values() if plugin.records]


def record_format_of(event_kind: str) -> RecordFormat | None:
    """How events of this kind are saved as files, if they are."""
    return next((each for each in record_formats() if each.event_kind == event_kind), None)


def application_named(name: str, front_end: Mapping[str, Any]) -> Application:
    return plugin_named(name).application_type()(front_end)


def application_of(bundle: Bundle) -> Application:
    try:
        return application_named(bundle.manifest.application, bundle.manifest.front_end)
    except FirmwareError as error:
        raise FirmwareError(f"{bundle.name}: {error}") from error
    except ValidationError as error:
        raise FirmwareError(f"{bundle.name}: its front-end settings are not valid; quantize again") from error
