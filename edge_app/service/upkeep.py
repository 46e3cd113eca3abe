"""The service's regular chores: it tends the disk, checks the keys, and tells the monitors of its own troubles."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from edge_app.core.events import Event
from edge_app.ipc.messages import HealthFlag
from edge_app.service.parts import ServiceParts
from edge_app.service.storage.outbox import EVERY_MONITOR

_KEY_CHECK_S = 10.0
_DAMAGE = {
    "outboxes": "the outbox, with any events, alarm states and tuning in it that were not intact",
    "alarm_states": "an alarm's stored state",
    "dials": "a monitor's tuning, so that the settings of device.toml apply",
    "history": "part of the history",
    "files": "evidence or records",
}
log = logging.getLogger(__name__)


class Upkeep:
    """Runs on the service's loop, and leaves whatever touches the disk to side jobs."""

    def __init__(self, parts: ServiceParts, send: Callable[[HealthFlag], object]) -> None:
        self._parts = parts
        self._send = send
        self._keys_checked_at_s = 0.0
        self._has_damaged_keys = False
        self._sent_flags: dict[str, bool] = {}

    def run(self, now_s: float, output_flags: Mapping[str, bool], has_failed_output: bool) -> None:
        """`output_flags` are the outputs' own causes of ill health."""
        parts = self._parts
        self._send_changes(
            {
                "disk_full": parts.archive.is_full or parts.outbox.is_failing,
                "damaged_keys": self._has_damaged_keys,
                "service_fault": has_failed_output or parts.jobs.has_fault,
                **output_flags,
            }
        )
        parts.jobs.submit("archive", self._tend_archive, room=1)
        if now_s - self._keys_checked_at_s >= _KEY_CHECK_S:
            self._keys_checked_at_s = now_s
            parts.jobs.submit("models", self._check_keys)
        self._report_damage()
        parts.outbox.save(patience_s=0)

    def _send_changes(self, health_flags: dict[str, bool]) -> None:
        for cause, holds in health_flags.items():
            if holds != self._sent_flags.get(cause, False):
                for monitor in self._parts.managers:
                    self._send(HealthFlag(monitor, cause, holds))
        self._sent_flags = health_flags

    def _tend_archive(self) -> None:
        parts = self._parts
        parts.archive.tend(time.monotonic())
        if damaged_count := parts.archive.check_some():
            parts.jobs.call_soon(partial(parts.outbox.count_lost, EVERY_MONITOR, "files", damaged_count))
        parts.handlers.tend_recording(time.monotonic())

    def _check_keys(self) -> None:
        keyring = self._parts.config.keyring()
        keyring.complete_names()
        if not self._has_damaged_keys:
            for remedy in keyring.damaged.values():
                log.error("%s", remedy)
        self._has_damaged_keys = bool(keyring.damaged)

    def _report_damage(self) -> None:
        lost = self._parts.outbox.take_damage()
        if not lost:
            return
        message = f"Stored data was damaged, and is set aside: {'; '.join(_DAMAGE.get(key, key) for key in lost)}."
        event = Event("loss", 0.0, message, cause="damaged", details={"lost": lost})
        for manager in self._parts.managers.values():
            self._parts.events.add(manager.stamp(event))
