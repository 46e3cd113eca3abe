"""Each monitor's alarm state, as notes in the outbox."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import Name
from edge_app.core.alarm_memory import Memory
from edge_app.core.annunciator import Annunciator
from edge_app.core.events import Event
from edge_app.service.storage.outbox import EVERY_MONITOR, Outbox
from edge_app.system.clock import boot_id
from firmware.manifest import Record

_PREFIX = "alarm/"
log = logging.getLogger(__name__)


class _Note(Record):
    monitor: Name
    memory: Memory
    boot: str
    model: str = ""


class StoredAlarm(NamedTuple):
    """A monitor's alarm state, as the last run left it."""

    memory: Memory
    model: str  # the version that ran, if it is known


class StoredAlarms:
    """Stores alarm states in the same transaction as the events that changed them."""

    def __init__(self, outbox: Outbox) -> None:
        """A note that makes no sense is dropped, and counted as lost."""
        self._outbox = outbox
        self._boot = boot_id()
        self._notes: dict[str, _Note] = {}
        for key, value in list(outbox.notes.items()):
            if not (key.startswith(_PREFIX) or "memory" in value):
                continue
            try:
                note = _Note.model_validate({**value, "monitor": key.removeprefix(_PREFIX)})
            except ValidationError:
                self._drop(key)
            else:
                self._notes[key] = note

    def recall(self, monitor: str) -> StoredAlarm:
        """As it was at the start."""
        note = self._notes.get(_PREFIX + monitor)
        if note is None:
            return StoredAlarm(Memory(), "")
        return StoredAlarm(self._memory_of(note), note.model)

    def check_labels(self, monitor: str, labels: Sequence[str]) -> None:
        """The first release stored neither the model nor a checksum. A label one bit off the model's is damage."""
        note = self._notes.get(_PREFIX + monitor)
        if note is None or note.model:
            return
        unknown = {*note.memory.standing, *note.memory.unacknowledged} - set(labels)
        if any(_differ_in_one_bit(stored, label) for stored in unknown for label in labels):
            self._drop(_PREFIX + monitor)

    def store(self, monitor: str, memory: Memory, model: str) -> None:
        self._outbox.note(_PREFIX + monitor, {"memory": memory.model_dump(), "boot": self._boot, "model": model})

    def end_removed(self, config: DeviceConfig) -> list[tuple[str, str, Event]]:
        """Forget the monitors that have left the config. Gives (monitor, model, an event that ends its alarm)."""
        kept = {_PREFIX + monitor.name for monitor in config.monitor}
        ended = []
        for key in sorted(self._notes.keys() - kept):
            note = self._notes.pop(key)
            self._outbox.forget(key)
            ended += [(note.monitor, note.model, event) for event in _endings(self._memory_of(note))]
        return ended

    def _drop(self, key: str) -> None:
        log.error("The stored state of %r is damaged, and is dropped", key)
        self._notes.pop(key, None)
        self._outbox.forget(key)
        self._outbox.count_lost(EVERY_MONITOR, "alarm_states", 1)

    def _memory_of(self, note: _Note) -> Memory:
        return note.memory if note.boot == self._boot else note.memory.after_reboot(time.monotonic())


def _differ_in_one_bit(one: str, other: str) -> bool:
    return len(one) == len(other) and sum((ord(a) ^ ord(b)).bit_count() for a, b in zip(one, other, strict=True)) == 1


def _endings(memory: Memory) -> list[Event]:
    """As for a `reset`, which is what subscribers know to end both a standing and a latched alarm."""
    if memory.unacknowledged and not (memory.standing or memory.owed_clear):
        alarm_ids = memory.unacknowledged_ids or memory.alarm_ids
        memory = memory.model_copy(update={"standing": memory.unacknowledged, "alarm_ids": alarm_ids})
    if not (memory.standing or memory.owed_clear):
        return []
    annunciator = Annunciator(latches=False, memory=memory)
    message = "This monitor has been renamed or removed, so its alarm ends unanswered. Look at the machine."
    events = annunciator.reset(0.0, time.monotonic(), "device.toml")
    return [replace(event, message=message, cause="removed") for event in events if event.kind != "unshelve"]
