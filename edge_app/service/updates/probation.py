"""What a model has shown of itself since it took over."""

from typing import Literal

from pydantic import BaseModel

from edge_app.core.events import Payload
from edge_app.ipc.messages import METRICS_PERIOD_S, STATE_VALID_S

# A stall of the whole board makes a step or two late, whatever the model.
_LATE_STEPS, _LATE_SHARE = 20, 0.02
_REMEMBERED_S = 2 * 86_400


class Probation:
    """Counts only the time in which the model decides: a machine that is off proves nothing."""

    def __init__(self, length_s: float, before: Payload) -> None:
        """`before` holds the monitor's metrics as the model took over."""
        self.left_s = length_s
        self._first = self._last = before

    def verdict(self, metrics: Payload) -> Literal["passed", "late"] | None:
        steps, late = (metrics[key] - self._first.get(key, 0) for key in ("decisions", "missed_deadlines"))
        if late >= _LATE_STEPS and late > _LATE_SHARE * steps:
            return "late"
        if metrics["decisions"] > self._last.get("decisions", 0):
            passed_s = metrics["uptime_s"] - self._last.get("uptime_s", 0)
            self.left_s = max(0.0, self.left_s - min(passed_s, METRICS_PERIOD_S))
        self._last = metrics
        return None if self.left_s else "passed"


class AlarmStats(BaseModel):
    """How much a model has alarmed, by which a rollout compares it with the one before."""

    seconds: float = 0.0  # in which the machine was at work
    alarms: float = 0.0
    alarmed_s: float = 0.0
    unwell_s: float = 0.0

    def take_state(self, state: Payload, lasted_s: float) -> None:
        if state["standby"] or state["suppressed"] or state["health"] == "check":
            return
        lasted_s = min(lasted_s, STATE_VALID_S)
        self.seconds += lasted_s
        self.alarmed_s += lasted_s * (state["alarm"] == "active")
        self.unwell_s += lasted_s * (state["health"] in ("failure", "out_of_spec"))
        if self.seconds > _REMEMBERED_S:
            for name, value in list(self):
                setattr(self, name, value / 2)

    def rounded(self) -> Payload:
        return {name: round(value, 1) for name, value in self}
