"""What a model has shown of itself since it took over."""

from typing import Literal, cast

from pydantic import BaseModel

from edge_app.core.payloads import MetricsPayload, StatePayload
from edge_app.ipc.messages import METRICS_PERIOD_S, STATE_VALID_S
from edge_app.service.updates.reports import AlarmFigures
from firmware.manifest import UNUSUAL

# A stall of the whole board makes a step or two late, whatever the model.
_LATE_STEPS = 20
_LATE_SHARE = 0.02
_REMEMBERED_S = 2 * 86_400


class Probation:
    """Counts only the time in which the model decides: a machine that is off proves nothing."""

    def __init__(self, length_s: float, before: MetricsPayload | None) -> None:
        """`before` holds the monitor's metrics as the model took over, if it had any yet."""
        self.left_s = length_s
        self._first_decisions = before["decisions"] if before else 0
        self._first_missed = before["missed_deadlines"] if before else 0
        self._last_decisions = self._first_decisions
        self._last_uptime_s = before["uptime_s"] if before else 0.0

    def verdict(self, metrics: MetricsPayload) -> Literal["passed", "late"] | None:
        steps = metrics["decisions"] - self._first_decisions
        late = metrics["missed_deadlines"] - self._first_missed
        if late >= _LATE_STEPS and late > _LATE_SHARE * steps:
            return "late"
        if metrics["decisions"] > self._last_decisions:
            passed_s = metrics["uptime_s"] - self._last_uptime_s
            self.left_s = max(0.0, self.left_s - min(passed_s, METRICS_PERIOD_S))
        self._last_decisions = metrics["decisions"]
        self._last_uptime_s = metrics["uptime_s"]
        return None if self.left_s else "passed"


class AlarmStats(BaseModel):
    """How much a model has alarmed, by which a rollout compares it with the one before."""

    seconds: float = 0.0  # in which the machine was at work
    alarms: float = 0.0
    alarmed_s: float = 0.0
    unwell_s: float = 0.0

    def take_state(self, state: StatePayload, lasted_s: float) -> None:
        if state["standby"] or state["suppressed"] or state["health"] == "check":
            return
        lasted_s = min(lasted_s, STATE_VALID_S)
        self.seconds += lasted_s
        is_baselines = state["label"] == UNUSUAL and state.get("priority") == "low"  # which no model has caused
        self.alarmed_s += lasted_s * (state["alarm"] == "active" and not is_baselines)
        self.unwell_s += lasted_s * (state["health"] in ("failure", "out_of_spec"))
        if self.seconds > _REMEMBERED_S:
            for name, value in list(self):
                setattr(self, name, value / 2)

    def rounded(self) -> AlarmFigures:
        return cast(AlarmFigures, {name: round(value, 1) for name, value in self})
