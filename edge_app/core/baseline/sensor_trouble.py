"""Turns what a baseline finds about the sensor into a cause of ill health, once it has lasted."""

from edge_app.core.baseline.confirmation import Confirmation
from edge_app.core.baseline.diagnosis import SENSOR_FINDINGS, Finding
from edge_app.core.baseline.situation import Situation
from edge_app.core.dial import DEFAULT_DIAL, Dial

_PROVISIONAL_DIAL = Dial(confirm_ms=10_000)
_CLEAR_DISTANCE = 10.0


class SensorTrouble:
    """The crew's dial does not reach it. Only normal sound or rest ends it."""

    def __init__(self) -> None:
        self._confirmation = Confirmation(DEFAULT_DIAL)
        self._cause = ""

    @property
    def cause(self) -> str:
        return self._cause if self._confirmation.is_active else ""

    def note_new_baseline(self, is_provisional: bool) -> None:
        self._confirmation.dial = _PROVISIONAL_DIAL if is_provisional else DEFAULT_DIAL
        self._confirmation.forget_returns()

    def take(self, finding: Finding, situation: Situation, is_coasting: bool = False) -> None:
        if finding in ("normal", "rest"):
            self._confirmation.note_normal()
        elif finding not in SENSOR_FINDINGS or is_coasting or situation.is_paused or situation.is_passing:
            self._confirmation.note_other()
        else:
            if not self._confirmation.is_active:
                self._cause = finding
            self._confirmation.note_departure(_CLEAR_DISTANCE)
