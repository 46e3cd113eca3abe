"""Where a model takes one sensor's own normal sound for a fault."""

import math
from collections import deque

import numpy as np

from edge_app.core.baseline.diagnosis import Diagnosis
from edge_app.core.baseline.learning import ADVISED_S
from edge_app.core.baseline.observer import PERIOD_S, WINDOW_S, Observation
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.situation import Situation
from edge_app.core.events import Event

_SURE_SCORE = 0.8
_PLAIN_DISTANCE = 0.5
_STEADY_DB = 2.0  # of the mean over the steady level. A fault that comes and goes is not in the steady level
_KEPT_S = 600.0


class Distrust:
    """A model that is sure of a fault in sound that is just as it was learnt needs the baseline's word too.

    That is only for steady faults, and only the main state of a confirmed baseline counts. So nothing that was added
    to a baseline, or was briefly heard in its learning, can silence a model.
    """

    def __init__(self) -> None:
        self._left_s = 0.0
        self._has_told = False
        self._scores: deque[float] = deque(maxlen=round(WINDOW_S / PERIOD_S))

    @property
    def holds(self) -> bool:
        return self._left_s > 0

    def take(
        self, baseline: Baseline, diagnosis: Diagnosis, observation: Observation, situation: Situation
    ) -> list[Event]:
        """The first time that it holds an alarm back, an event says so."""
        self._scores.append(situation.fault_score)
        self._left_s -= PERIOD_S
        is_sure = len(self._scores) == self._scores.maxlen and min(self._scores) >= _SURE_SCORE
        label = situation.leading_fault
        if is_sure and situation.never_heals and _is_as_learnt(baseline, diagnosis, observation):
            self._left_s = _KEPT_S
        if self._has_told or not (situation.has_fault and self.holds):
            return []
        self._has_told = True
        message = (
            f"The model hears '{label}' in sound that is just as it was learnt, so its alarms wait until the sound "
            "changes. If the machine was not healthy during the learning, go and look."
        )
        details = {"baseline": baseline.version}
        return [Event("baseline", observation.at_s, message, label, cause="overrules_model", details=details)]


def _is_as_learnt(baseline: Baseline, diagnosis: Diagnosis, observation: Observation) -> bool:
    state = baseline.states[diagnosis.state]
    learnt_s = math.fsum(each.heard_s for each in baseline.states if each.addition is None)
    is_main = state.addition is None and state.heard_s >= max(ADVISED_S, learnt_s / 2)
    is_steady = np.mean(observation.mean_db - observation.steady_db) < _STEADY_DB
    return bool(baseline.is_confirmed and is_main and is_steady and diagnosis.distance < _PLAIN_DISTANCE)
