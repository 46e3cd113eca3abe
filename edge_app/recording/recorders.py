"""Chooses the application that records a monitor's input."""

import time
import uuid

from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import plugin_named, plugins
from edge_app.core.plugin import Plugin
from edge_app.core.recorder import Recorder
from firmware.labels import folder_label_problem
from firmware.manifest import Manifest
from hw.errors import InputError


def check_label(label: str) -> str:
    if problem := folder_label_problem(label):
        raise InputError(problem)
    return label


def recording_plugin(monitor: MonitorConfig, manifest: Manifest | None) -> Plugin:
    """That of the monitor's model, unless only another application can record its source."""
    own = [plugin_named(manifest.application)] if manifest else []
    able = [plugin for plugin in (*own, *plugins().values()) if plugin.can_record(monitor.source)]
    if not (able or own):
        raise InputError(f"{monitor.source}: no installed application reads such a source; see `edgewarden doctor`")
    return (able or own)[0]


def recorder_for(label: str, monitor: MonitorConfig, manifest: Manifest | None) -> Recorder:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return recording_plugin(monitor, manifest).recorder(label, stem, monitor, manifest)
