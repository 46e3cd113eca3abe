"""Puts a bundle on this device."""

from collections.abc import Sequence
from pathlib import Path

from edge_app import control
from edge_app.config import DeviceConfig, MonitorConfig
from edge_app.selftest import self_test
from firmware.bundle import read_bytes


def flash(path: Path, config: DeviceConfig, monitors: Sequence[MonitorConfig]) -> bool:
    """Verify, self-test and install. Returns whether a running device has taken it."""
    data = read_bytes(path)
    bundle = config.slot(monitors[0]).verify(data, str(path))
    for monitor in monitors:
        monitor.check_fits(bundle)
    self_test(bundle)  # in this process, so that a model which crashes the runtime harms no running monitor
    for monitor in monitors:
        if not (is_running := control.send_flash(config.state_dir, monitor.name, str(path), data)):
            config.slot(monitor).store(bundle)
    return is_running
