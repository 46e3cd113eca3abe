"""Each monitor's dial, as notes in the outbox."""

import logging

from pydantic import ValidationError

from edge_app.config.device import DeviceConfig
from edge_app.core.dial import DEFAULT_DIAL, Dial, tune_events
from edge_app.core.events import Event
from edge_app.service.storage.outbox import EVERY_MONITOR, Outbox
from firmware.manifest import Record

_PREFIX = "dial/"
log = logging.getLogger(__name__)


class _Note(Record):
    dial: Dial
    configured: Dial  # what device.toml said then


_UNTUNED = _Note(dial=DEFAULT_DIAL, configured=DEFAULT_DIAL)


class StoredDials:
    """Keeps what the crew has set. A key of device.toml that has been edited since then is newer, and counts."""

    def __init__(self, outbox: Outbox, config: DeviceConfig) -> None:
        """A note that makes no sense is dropped, and counted as lost."""
        self._outbox = outbox
        self._configured = {monitor.name: monitor.dial for monitor in config.monitor}
        self._notes = {name: self._read(name) for name in self._configured}
        self.dials = {name: _after_edits(note, self._configured[name]) for name, note in self._notes.items()}

    def store(self, monitor: str, dial: Dial) -> None:
        self.dials[monitor] = dial
        note = _Note(dial=dial, configured=self._configured[monitor])
        if note == _UNTUNED:
            self._outbox.forget(_PREFIX + monitor)
        else:
            self._outbox.note(_PREFIX + monitor, note.model_dump())

    def follow_config(self) -> list[tuple[str, Event]]:
        """Once, at the start: store what device.toml has changed. Gives each monitor's event about it."""
        for key in list(self._outbox.notes):
            if key.startswith(_PREFIX) and key.removeprefix(_PREFIX) not in self._configured:
                self._outbox.forget(key)
        events = []
        for monitor, note in self._notes.items():
            dial = self.dials[monitor]
            self.store(monitor, dial)
            events += [(monitor, event) for event in tune_events(note.dial, dial, "device.toml", 0.0)]
        return events

    def _read(self, monitor: str) -> _Note:
        key = _PREFIX + monitor
        try:
            return _Note.model_validate(self._outbox.notes.get(key, _UNTUNED))
        except ValidationError:
            log.error("The stored dial of monitor '%s' is damaged; device.toml's settings apply", monitor)
            self._outbox.forget(key)
            self._outbox.count_lost(EVERY_MONITOR, "dials", 1)
            return _UNTUNED


def _after_edits(note: _Note, configured: Dial) -> Dial:
    edited = {key: value for key, value in configured if value != getattr(note.configured, key)}
    return note.dial.model_copy(update=edited)
