"""Whether the machine is said to be off, and whether that can be believed."""

from edge_app.core.events import Event
from edge_app.core.presence import Activity

CONTRADICTED_AFTER_S = 3.0  # of work, which lets a machine run down
ENDED_AFTER_S = 10.0
_RESTED_AFTER_S = 1.5  # longer than a dropout or a flicker of the lamps
_FORGETTING = 0.25  # of a second of work, for each second without: a machine may work in bursts
_LONGEST_STEP_S = 1.0
_PIN = "the running pin"


class Standby:
    """The running pin and a command may each ask for it."""

    def __init__(self) -> None:
        self.is_active = False
        self.is_contradicted = False  # the machine is at work all the same
        self.running_pin: bool | None = None  # its level, where there is one
        self._asker: str | None = None
        self._worked_s = self._rested_s = self._at_s = 0.0

    @property
    def is_at_rest(self) -> bool:
        return self._rested_s >= _RESTED_AFTER_S

    def note_pin(self, is_high: bool, at_s: float) -> list[Event]:
        self.running_pin = is_high
        return self._changes(at_s, _PIN)

    def command(self, is_off: bool, by: str, at_s: float) -> list[Event]:
        self._asker = by if is_off else None
        return self._changes(at_s, by)

    def note_activity(self, activity: Activity, at_s: float) -> list[Event]:
        """After each decision in standby. A pin's standby cannot be ended from here, so it shows in health."""
        step_s = min(_LONGEST_STEP_S, max(0.0, at_s - self._at_s))
        self._at_s = at_s
        self._rested_s = self._rested_s + step_s if activity == "at_rest" else 0.0
        self._worked_s += step_s if activity == "working" else -_FORGETTING * step_s
        self._worked_s = min(max(0.0, self._worked_s), ENDED_AFTER_S if self._asker else CONTRADICTED_AFTER_S)
        limit_s = CONTRADICTED_AFTER_S / 2 if self.is_contradicted else CONTRADICTED_AFTER_S
        self.is_contradicted = self._worked_s >= limit_s
        if self._worked_s < ENDED_AFTER_S:
            return []
        self._asker = None
        return self._changes(
            at_s, "the monitor", "Standby has ended, since the machine is at work. It is monitored again."
        )

    def _changes(self, at_s: float, by: str, message: str = "") -> list[Event]:
        is_active = self._asker is not None or self.running_pin is False
        if is_active == self.is_active:
            return []
        self.is_active = is_active
        self.is_contradicted = False
        self._at_s = at_s
        self._worked_s = self._rested_s = 0.0
        if is_active:
            return [Event("standby", at_s, f"In standby, as {by} says that the machine is off.", details={"by": by})]
        message = message or "The machine is at work, and is monitored again."
        return [Event("running", at_s, message, details={"by": by})]
