"""What `watch` knows of each monitor, and its table."""

from typing import NamedTuple

from rich.table import Table
from rich.text import Text

from edge_app.events import Payload
from edge_app.station import STATE_VALID_S
from edgewarden.session import Message, printable

TOPICS = ("edgewarden/+/status", "edgewarden/+/+/state")
_STYLES = ("bold white on red", "red", "yellow", "cyan", "")  # by urgency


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


class Board:
    """Believes a state only while it keeps coming, by this machine's clock: a device's may be wrong."""

    def __init__(self) -> None:
        self._states: dict[str, dict[str, tuple[Payload, float | None]]] = {}
        self._offline: set[str] = set()
        self._listed: dict[str, set[str]] = {}  # a monitor that was removed leaves its retained state behind

    def take(self, message: Message, now_s: float) -> None:
        (device, *rest), payload = message.levels, message.payload
        states = self._states.setdefault(device, {})
        if rest == ["status"]:
            (self._offline.add if payload.get("status") == "offline" else self._offline.discard)(device)
            if isinstance(monitors := payload.get("monitors"), dict) and payload.get("health") != "check":
                self._listed[device] = set(monitors)
        elif payload:
            states[rest[0]] = (payload, None if message.is_retained else now_s)
        else:
            states.pop(rest[0], None)
        if not payload and not self._states[device]:  # its retained messages have been cleared
            del self._states[device]

    def rows(self, now_s: float) -> list[Row]:
        """The most urgent first."""
        rows = []
        for device, states in self._states.items():
            for monitor, (state, heard_at_s) in states.items() or [("", ({}, None))]:
                if heard_at_s is None and self._listed.get(device) and monitor not in ("", *self._listed[device]):
                    continue
                shown = {key: state.get(key) or "" for key in Row._fields[2:]}
                if device in self._offline or heard_at_s is None or now_s - heard_at_s > STATE_VALID_S:
                    shown |= {"health": "failure", "cause": "offline" if device in self._offline else "stale"}
                    if shown["alarm"] != "active":  # the last word of an alarm is worth keeping
                        shown |= {"alarm": "unknown", "label": "unknown"}
                rows.append(Row(*map(printable, (device, monitor, *shown.values()))))
        return sorted(rows, key=lambda row: (row.urgency, row))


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
