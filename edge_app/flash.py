"""Puts a bundle on this device."""

from pathlib import Path

from edge_app import control
from edge_app.config import DeviceConfig, MonitorConfig
from edge_app.selftest import self_test
from firmware.bundle import read_bytes


def flash(path: Path, config: DeviceConfig, monitor: MonitorConfig) -> bool:
    """Verify, self-test and install. Returns whether a running device has taken it."""
    data, slot = read_bytes(path), config.slot(monitor)
    bundle = slot.verify(data, str(path))
    monitor.check_fits(bundle)
    self_test(bundle)  # in this process, so that a model which crashes the runtime harms no running monitor
    if control.send_flash(config.state_dir, monitor.name, str(path), data):
        return True
    slot.store(bundle)
    return False
