"""Finds the installed applications by their entry points."""

import logging
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from pydantic import ValidationError

from edge_app.core.interfaces import Application
from edge_app.core.plugin import Plugin, RecordFormat
from edge_app.core.site import Site
from firmware.bundle import Bundle
from firmware.errors import FirmwareError

ENTRY_POINT_GROUP = "edgewarden.applications"
log = logging.getLogger(__name__)


class Installed(NamedTuple):
    """The outcome of loading every application's plugin."""

    plugins: dict[str, Plugin]  # by the application's name, the built-in ones first
    problems: dict[str, str]  # why one is left out, by its name


def ordered_entry_points(group: str) -> list[EntryPoint]:
    """Of two with one name the first counts, so no package can replace a built-in application."""

    def precedence(entry_point: EntryPoint) -> tuple[bool, str, str]:
        package = _package_of(entry_point)
        return package != "edgewarden", package, entry_point.name

    return sorted(entry_points(group=group), key=precedence)


@cache
def installed() -> Installed:
    """A faulty plugin is left out, so that the other applications' monitors still run."""
    found = Installed({}, {})
    for entry_point in ordered_entry_points(ENTRY_POINT_GROUP):
        name = entry_point.name
        subject = f"The application '{name}' of {_package_of(entry_point)}"
        if name in found.plugins or name in found.problems:
            found.problems.setdefault(name, f"{subject} has the name of another one, and is left out; rename it")
            continue
        try:
            found.plugins[name] = _load(entry_point)
        except (Exception, SystemExit) as error:
            found.problems[name] = f"{subject} does not load ({error!r}); mend or reinstall that package"
    for problem in found.problems.values():
        log.error("%s", problem)
    return found


def plugins() -> dict[str, Plugin]:
    return installed().plugins


def plugin_named(name: str) -> Plugin:
    if name not in plugins():
        unknown = f"application {name!r} is not known here; install its package, or upgrade Edgewarden"
        raise FirmwareError(installed().problems.get(name, unknown))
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


def _package_of(entry_point: EntryPoint) -> str:
    return entry_point.dist.name if entry_point.dist else ""


def _load(entry_point: EntryPoint) -> Plugin:
    """Checks now all that shared code will read of it, where a mistake would harm every monitor."""
    plugin = entry_point.load()()
    if not isinstance(plugin, Plugin):
        raise TypeError("it is no subclass of Plugin")
    if not issubclass(plugin.site_type, Site):
        raise TypeError("its site_type is no subclass of Site")
    if not isinstance(plugin.records, RecordFormat | None):
        raise TypeError("its records is no RecordFormat")
    for command_type in plugin.commands:
        command_type.command_name()
        command_type.model_rebuild()
    return plugin
