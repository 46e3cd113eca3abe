"""The crew's two settings for a monitor, and how they change a bundle's alarm rule."""

from typing import Annotated

from pydantic import Field, StrictInt

from edge_app.core.events import Event
from edge_app.core.payloads import DialSetting
from firmware.manifest import Q15_ONE, AlarmRule, Record
from hw.errors import InputError

SENSITIVITIES = range(1, 10)
OWN_SENSITIVITY = 5
MAX_CONFIRM_MS = 10_000  # no application allows more
_STEPS_EACH_WAY = 4
_OFF_SHARE = 0.8  # of a lowered on-threshold: the most that the off-threshold may be

Sensitivity = Annotated[StrictInt, Field(ge=SENSITIVITIES[0], le=SENSITIVITIES[-1])]
ConfirmMs = Annotated[StrictInt, Field(ge=0, le=MAX_CONFIRM_MS)]


class DialLimits(Record):
    """How far the dial may take an application's alarm rule, so that no setting makes it deaf."""

    max_confirm_ms: int = 5000  # 0 where a confirmation has no meaning
    # As shares of the on-threshold, at sensitivities 1 and 9. It also rises no further than halfway to 1.
    max_rise: float = 1.0
    max_drop: float = 0.5


class Dial(Record):
    """How readily a monitor alarms. It belongs to the monitor, and so outlives any model."""

    sensitivity: Sensitivity = OWN_SENSITIVITY  # 1 is the calmest
    confirm_ms: ConfirmMs | None = None  # None leaves it to the bundle and the sensitivity

    @property
    def calmness(self) -> float:
        """From -1 at the most sensitive, through 0 for the bundle's own rule, to 1 at the calmest."""
        return (OWN_SENSITIVITY - self.sensitivity) / _STEPS_EACH_WAY

    @property
    def setting(self) -> DialSetting:
        return {"sensitivity": self.sensitivity, "confirm_ms": self.confirm_ms}

    def changed(self, sensitivity: int | None, confirm_ms: int | None) -> "Dial":
        """None keeps a setting as it is."""
        return Dial(
            sensitivity=self.sensitivity if sensitivity is None else sensitivity,
            confirm_ms=self.confirm_ms if confirm_ms is None else confirm_ms,
        )

    def check(self, limits: DialLimits) -> None:
        """Raises InputError if it is beyond an application's bound."""
        if self.confirm_ms is None:
            return
        if not limits.max_confirm_ms:
            raise InputError("confirm_ms has no use here, since each item is judged once")
        if self.confirm_ms > limits.max_confirm_ms:
            raise InputError(f"confirm_ms can be at most {limits.max_confirm_ms} here, or faults would be missed")

    def applied_to(self, rule: AlarmRule, limits: DialLimits) -> AlarmRule:
        """The smoothing stays, so that one day's smoothed scores tell what any setting would have done.

        The on-threshold moves in equal steps. One near 1 has little room left, so at the ends the bundle's
        confirmation time is also halved or doubled, unless `confirm_ms` is set.
        """
        if self.calmness > 0:
            room_q15 = min(int(limits.max_rise * rule.on_q15), (Q15_ONE - rule.on_q15) // 2)
        else:
            room_q15 = int(limits.max_drop * rule.on_q15)
        on_q15 = rule.on_q15 + round(self.calmness * room_q15)
        off_q15 = rule.off_q15
        if on_q15 < rule.on_q15:
            off_q15 = max(1, min(off_q15, int(_OFF_SHARE * on_q15)))
        if self.confirm_ms is None:
            confirm_ms = min(round(rule.confirm_ms * 2**self.calmness), max(limits.max_confirm_ms, rule.confirm_ms))
        else:
            confirm_ms = min(self.confirm_ms, limits.max_confirm_ms)  # it may have been set before any model
        return rule.model_copy(update={"on_q15": on_q15, "off_q15": off_q15, "confirm_ms": confirm_ms})


DEFAULT_DIAL = Dial()


def tune_events(before: Dial, after: Dial, by: str, at_s: float) -> list[Event]:
    """The event that tells of a change, if there is one."""
    changes = []
    if after.sensitivity != before.sensitivity:
        changes.append(f"sensitivity from {before.sensitivity} to {after.sensitivity}")
    if after.confirm_ms != before.confirm_ms:
        changes.append(f"confirmation from {_confirmation_text(before)} to {_confirmation_text(after)}")
    if not changes:
        return []
    details = {"by": by, **after.model_dump(), "before": before.model_dump()}
    return [Event("tune", at_s, f"Tuned by {by}: {', and '.join(changes)}.", details=details)]


def _confirmation_text(dial: Dial) -> str:
    return "the model's own" if dial.confirm_ms is None else f"{dial.confirm_ms} ms"
