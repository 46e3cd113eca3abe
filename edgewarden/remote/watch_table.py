"""What `watch` knows of each monitor, and its table."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from rich.table import Table
from rich.text import Text

from edge_app.core.events import Payload
from edge_app.core.stale_state import stale_fields
from edge_app.ipc.messages import STATE_VALID_S
from edge_app.service.outputs.mqtt.send_queue import LONGEST_VALID_S
from edge_app.system.clock import unix_s_of
from edgewarden.remote.session import Message, printable

TOPICS = ("edgewarden/+/status", "edgewarden/+/+/state")
_STYLES = ("bold white on red", "red", "yellow", "cyan", "")  # by urgency
_STANDING = ("unacknowledged", "acknowledged", "latched")
_DRIFT = 1e-3  # between two monotonic clocks, at most
_CLASH_S = 20.0


class Row(NamedTuple):
    device: str
    monitor: str
    alarm: str
    label: str
    alarm_state: str
    health: str
    cause: str

    @property
    def urgency(self) -> int:
        if self.alarm == "active" or self.alarm_state == "returned":
            return 0 if self.alarm_state in ("unacknowledged", "latched") else 1
        if self.health != "ok":
            return 2
        return 4 if (self.alarm, self.alarm_state) == ("normal", "normal") else 3


@dataclass
class _Heard:
    state: Payload
    is_retained: bool
    at_s: float
    fresh_until_s: float


class _Device:
    """All that comes under one name. Each run of a device has an `instance` of its own."""

    def __init__(self) -> None:
        self.states: dict[str, dict[str, _Heard]] = defaultdict(dict)  # by monitor and instance, the newest last
        self.status: Payload = {}
        self._listed: set[str] = set()  # a monitor that was removed leaves its retained state behind
        self._speakers: list[str] = []  # the latest instances, each once and the newest last
        self._clash_until_s = -math.inf
        self._least_lags_s: dict[str, tuple[float, float]] = {}  # by instance, with when it was seen

    def take_status(self, status: Payload, is_retained: bool, now_s: float) -> None:
        self.status = status
        if isinstance(monitors := status.get("monitors"), dict) and status.get("health") != "check":
            self._listed = set(monitors)
        if status.get("name_clash") is True:
            self._clash_until_s = now_s + _CLASH_S
        if status.get("status") == "online" and not is_retained:
            self._note_speaker(_instance(status), now_s)

    def take_state(self, monitor: str, state: Payload, is_retained: bool, now_s: float) -> None:
        instance, fresh_until_s = _instance(state), -math.inf
        if not is_retained:
            self._note_speaker(instance, now_s)
            fresh_until_s = now_s + min(_valid_s(state) - self._delay_s(state, now_s), _until_expiry_s(state))
        earlier = self.states[monitor].items()
        self.states[monitor] = {key: heard for key, heard in earlier if key != instance and key in self._speakers}
        self.states[monitor][instance] = _Heard(state, is_retained, now_s, fresh_until_s)

    def awaits_a_state(self, now_s: float) -> bool:
        if self.status.get("status") == "offline":
            return False
        shown = (heard for _, heard in self._shown(now_s))
        return any(heard.is_retained and now_s - heard.at_s < _valid_s(heard.state) for heard in shown)

    def rows(self, name: str, now_s: float) -> list[Row]:
        shown = self._shown(now_s) or [("", _Heard({}, True, now_s, -math.inf))]
        return [Row(*map(printable, (name, monitor, *self._cells(heard, now_s)))) for monitor, heard in shown]

    def _shown(self, now_s: float) -> list[tuple[str, _Heard]]:
        """In a clash, the states of both devices."""
        shown = []
        for monitor, by_instance in self.states.items():
            heard = list(by_instance.values())[-2 if now_s < self._clash_until_s else -1 :]
            is_removed = bool(self._listed) and monitor not in self._listed
            shown += [(monitor, each) for each in heard if not (each.is_retained and is_removed)]
        return shown

    def _cells(self, heard: _Heard, now_s: float) -> list[object]:
        cells = {key: heard.state.get(key) or "" for key in Row._fields[2:]}
        has_clash, is_offline = now_s < self._clash_until_s, self.status.get("status") == "offline"
        if has_clash or is_offline or now_s >= heard.fresh_until_s:
            lost_as = "offline" if is_offline else "stale"
            stale = stale_fields(cells["alarm"], "name_clash" if has_clash else lost_as)
            cells = {key: stale.get(key, value) for key, value in cells.items()}
        if cells["alarm"] == "unknown" and cells["alarm_state"] in _STANDING:  # as a device says that is stopped
            cells["alarm"] = "active"
        return list(cells.values())

    def _note_speaker(self, instance: str, now_s: float) -> None:
        """After a restart, the earlier instance never speaks again."""
        if instance in self._speakers[:-1]:
            self._clash_until_s = now_s + _CLASH_S
        self._speakers = [*(each for each in self._speakers[-3:] if each != instance), instance]

    def _delay_s(self, state: Payload, now_s: float) -> float:
        """How much longer it took than the quickest of that instance's. This needs no wall clock."""
        instance, uptime_s = _instance(state), state.get("uptime_s")
        if not isinstance(uptime_s, int | float):
            return 0.0
        lag_s = now_s - uptime_s
        least_s, seen_at_s = self._least_lags_s.get(instance, (lag_s, now_s))
        # Older software names no instance, so its restart shows only in that its uptime begins again.
        has_rebooted = not instance and uptime_s < seen_at_s - least_s - 2 * LONGEST_VALID_S
        least_s = lag_s if has_rebooted else min(lag_s, least_s + _DRIFT * (now_s - seen_at_s))
        self._least_lags_s = {key: each for key, each in self._least_lags_s.items() if key in self._speakers}
        self._least_lags_s[instance] = least_s, now_s
        return lag_s - least_s


class WatchTable:
    """Believes a state only while it keeps coming, and on time."""

    def __init__(self) -> None:
        self._devices: dict[str, _Device] = defaultdict(_Device)

    def take(self, message: Message, now_s: float) -> None:
        (name, *rest), payload = message.levels, message.payload
        device = self._devices[name]
        if rest == ["status"]:
            device.take_status(payload, message.is_retained, now_s)
        elif payload:
            device.take_state(rest[0], payload, message.is_retained, now_s)
        else:
            device.states.pop(rest[0], None)
        if not payload and not device.states:  # its retained messages have been cleared
            del self._devices[name]

    def awaits_a_state(self, now_s: float) -> bool:
        """Whether a monitor that is known only from what was retained may yet show that it lives."""
        return any(device.awaits_a_state(now_s) for device in self._devices.values())

    def rows(self, now_s: float) -> list[Row]:
        """The most urgent first. Among alarms, those that nobody may hear at the machine come first."""
        rows = [row for name, device in self._devices.items() for row in device.rows(name, now_s)]
        return sorted(rows, key=lambda row: (row.urgency, row.urgency > 0 or row.cause != "offline", row))


def _instance(payload: Payload) -> str:
    return str(payload.get("instance", ""))


def _valid_s(state: Payload) -> float:
    valid_s = state.get("valid_s")
    return min(valid_s, LONGEST_VALID_S) if isinstance(valid_s, int | float) else STATE_VALID_S


def _until_expiry_s(state: Payload) -> float:
    if state.get("time_trusted") is not True:
        return math.inf
    try:
        return unix_s_of(str(state.get("expires"))) - time.time()
    except ValueError:
        return math.inf


def as_table(rows: list[Row], is_connected: bool, most_rows: int | None = None) -> Table:
    alarms, unwell = sum(row.alarm == "active" for row in rows), sum(row.health != "ok" for row in rows)
    title = f"Monitors: {len(rows)}, in alarm: {alarms}, not ok: {unwell}" if is_connected else "THE BROKER IS AWAY"
    shown = rows[:most_rows]
    caption = f"and {len(rows) - len(shown)} less urgent" if len(shown) < len(rows) else None
    table = Table(title=title, caption=caption, box=None, min_width=60)
    for heading in ("Device", "Monitor", "Alarm", "Label", "Crew", "Health"):
        table.add_column(heading, no_wrap=most_rows is not None, overflow="ellipsis" if most_rows else "fold")
    for row in shown:
        crew = "" if row.alarm_state == "normal" else row.alarm_state
        cells = (*row[:4], crew, f"{row.health}: {row.cause}" if row.cause else row.health)
        table.add_row(*map(Text, cells), style=_STYLES[row.urgency])
    return table
