"""Whether the machine is at work, at rest, or cannot be made out."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from edge_app.core.input_check import InputStats

Activity = Literal["working", "at_rest", "unknown"]
LIKE_REST = ("silence", "hiss", "hum", "black", "washed_out", "covered", "frozen")  # how a machine that is off may seem
SHOWS_REST = ("silence", "hiss", "black")  # the others are as likely a failed sensor, and so end no alarm
_STILL_CHECKS = 30  # longer than it takes to see that a machine moves


class Circumstances(NamedTuple):
    """What the monitor knows, and a model does not."""

    alarm_label: str | None = None  # of the active alarm
    fault_levels_db: Sequence[float] = ()  # as they were stored, perhaps under another model
    is_suppressed: bool = False
    is_in_standby: bool = False
    is_said_to_run: bool = False  # by the running pin
    has_confirmed_baseline: bool = False  # which then judges what is unfamiliar
    is_like_baseline: bool = False
    is_near_baseline: bool = False


class Presence(Protocol):
    """Tells a machine at work from one at rest, and both from a sensor's trouble."""

    fault_levels_db: list[float]  # of the standing alarm's fault, once they are known
    is_changing: bool = False  # so that the model's label cannot be believed just yet

    def take(
        self, input_stats: InputStats, label: str, cause: str, circumstances: Circumstances
    ) -> tuple[Activity, str]:
        """`label` is the model's, and `cause` the input check's. Returns that cause, or a truer one, too."""


class MotionPresence(Presence):
    """For a camera. A machine may look still while it runs, so that counts as rest only in standby."""

    def __init__(self, watch_motion: Callable[[bool], bool]) -> None:
        self._watch_motion = watch_motion
        self._still_checks = 0
        self.fault_levels_db: list[float] = []

    def take(
        self, input_stats: InputStats, label: str, cause: str, circumstances: Circumstances
    ) -> tuple[Activity, str]:
        is_moving = self._watch_motion(circumstances.is_in_standby)
        self._still_checks = self._still_checks + 1 if circumstances.is_in_standby and not is_moving else 0
        if is_moving:
            return "working", cause
        return "at_rest" if self._still_checks >= _STILL_CHECKS else "unknown", cause
