"""The table of `watch`: every monitor that the broker knows, the most urgent first."""

from collections import defaultdict

from rich.table import Table
from rich.text import Text

from edgewarden.remote.device_states import DeviceStates, Row
from edgewarden.remote.session import Message

TOPICS = ("edgewarden/+/status", "edgewarden/+/+/state")
_STYLES = ("bold white on red", "red", "yellow", "cyan", "")  # by urgency
_PRIORITY_RANKS = {"medium": 1, "low": 2}  # older software gives none, and that counts as high


class WatchTable:
    """Turns the messages on `TOPICS` into rows. It believes a state only while it keeps coming, and on time."""

    def __init__(self) -> None:
        self._devices: dict[str, DeviceStates] = defaultdict(DeviceStates)

    def take(self, message: Message, now_s: float) -> None:
        name, *rest = message.levels
        payload = message.payload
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
        """The most urgent first."""
        rows = [row for name, device in self._devices.items() for row in device.rows(name, now_s)]
        return sorted(rows, key=_order)


def _order(row: Row) -> tuple[int, int, bool, Row]:
    """Alarms that are equally urgent go by priority, so `unusual` follows named faults.

    Among unacknowledged ones, those of offline devices then come first: nobody may hear them at the machine.
    """
    is_unheard = row.urgency == 0 and row.cause == "offline"
    return row.urgency, _PRIORITY_RANKS.get(row.priority, 0), not is_unheard, row


def as_table(rows: list[Row], is_connected: bool, max_rows: int | None = None) -> Table:
    alarm_count = sum(row.alarm == "active" for row in rows)
    not_ok_count = sum(row.health != "ok" for row in rows)
    title = f"Monitors: {len(rows)}, in alarm: {alarm_count}, not ok: {not_ok_count}"
    if not is_connected:
        title = "THE BROKER IS AWAY"
    shown = rows[:max_rows]
    caption = f"and {len(rows) - len(shown)} less urgent" if len(shown) < len(rows) else None
    table = Table(title=title, caption=caption, box=None, min_width=60)
    # These take room only where they have something to say.
    extras = [field for field in ("location", "dial", "baseline") if any(getattr(row, field) for row in shown)]
    for heading in ("Device", "Monitor", "Alarm", "Label", "Alarm state", "Health", *map(str.capitalize, extras)):
        table.add_column(heading, no_wrap=max_rows is not None, overflow="ellipsis" if max_rows else "fold")
    for row in shown:
        crew = "" if row.alarm_state == "normal" else row.alarm_state
        health = f"{row.health}: {row.cause}" if row.cause else row.health
        cells = (
            row.device,
            row.monitor,
            row.alarm,
            row.label,
            crew,
            health,
            *(getattr(row, field) for field in extras),
        )
        table.add_row(*map(Text, cells), style=_STYLES[row.urgency])
    return table
