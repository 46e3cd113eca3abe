"""Gathers the observations that a baseline is to be learnt from, and knows why it passed others over."""

import math
from collections import Counter

from edge_app.core.baseline.grouping import MIN_OBSERVATIONS
from edge_app.core.baseline.observer import PERIOD_S, WINDOW_S, Observation, Observations
from edge_app.core.baseline.situation import Situation
from hw.errors import InputError

DEFAULT_S = 300.0
MIN_S = WINDOW_S + (MIN_OBSERVATIONS - 1) * PERIOD_S
MAX_S = 24 * 3600.0
ADVISED_S = 60.0
_MOST_KEPT = 2400  # beyond 20 minutes they are thinned evenly
_LEAST_USABLE_SHARE = 0.25
_SPOILT_S = WINDOW_S + PERIOD_S  # a window still holds what was heard this long ago
_REASONS = {
    "silence": "silent; check that the microphone is connected and not muted",
    "stuck": "stuck at one value; check the sensor's cable",
    "hiss": "only hiss; check that the microphone is connected and has power",
    "hum": "only mains hum; check the microphone's cable and its shield",
    "looped": "one buffer, repeated; check the sound card",
    "clipping": "clipped; lower the gain, or move the microphone away",
    "fault": "a fault, as the model hears it; learn while the machine is healthy, or if it is, add --despite-model",
    "passing": "what is normal only for a while; learn when that is over",
    "rest": "a machine at rest, as the model hears it; learn while it works, or if it does, add --despite-model",
    "paused": "heard in standby or under suppression; learn while the machine works",
    "unsure": "not plain, normal work, as the model hears it",
}


class Learning:
    """One learning. That of a provisional baseline takes only what the model calls normal work."""

    def __init__(self, is_provisional: bool = False, despite_model: bool = False) -> None:
        self._despite_model = despite_model
        self.is_provisional = is_provisional
        self._kept: list[Observation] = []
        self._stride = 1
        self._usable = 0
        self._passed_over: Counter[str] = Counter()
        self._reason = ""
        self._spoilt_until_s = -math.inf

    @property
    def usable_s(self) -> float:
        return self._usable * PERIOD_S

    @property
    def listened_s(self) -> float:
        return self.usable_s + self._passed_over.total() * PERIOD_S

    def next_recording(self) -> None:
        self._spoilt_until_s = -math.inf

    def take(self, observation: Observation, situation: Situation) -> None:
        if reason := self._reason_against(situation):
            self._reason = reason
            self._spoilt_until_s = observation.at_s + _SPOILT_S
        if observation.at_s < self._spoilt_until_s:
            self._passed_over[self._reason] += 1
            return
        if self._usable % self._stride == 0:
            self._kept.append(observation)
        self._usable += 1
        if len(self._kept) == _MOST_KEPT:
            self._kept = self._kept[::2]
            self._stride *= 2

    def result(self, wanted_s: float = 0.0) -> Observations:
        """Raises InputError if it has heard too little, or sound that is unfit."""
        least_s = 0.0 if self.is_provisional else _LEAST_USABLE_SHARE * max(wanted_s, self.listened_s)
        if self._usable >= MIN_OBSERVATIONS and self.usable_s >= least_s:
            return Observations.of(self._kept, PERIOD_S * self._stride)
        if self._passed_over.total() > self._usable:
            raise InputError(f"the sound is unfit to learn from: {self._most_passed_over()}")
        if self._usable >= MIN_OBSERVATIONS:
            raise InputError(f"too little sound came: {self.listened_s:.0f} of {wanted_s:.0f} s; check the sensor")
        raise InputError(
            f"too little sound was heard; it takes {MIN_S:g} s at the very least, and some minutes to be reliable"
        )

    def warnings(self) -> list[str]:
        """About a result that can be used."""
        warnings = []
        if self.usable_s < ADVISED_S - WINDOW_S:
            warnings.append("That is too little to know all that is normal, so expect false alarms until you add more.")
        if not self.is_provisional and self._passed_over.total() > self._usable / 10:
            warnings.append(f"Some sound was left out: {self._most_passed_over()}.")
        return warnings

    def _most_passed_over(self) -> str:
        reason, count = self._passed_over.most_common(1)[0]
        share = count / (self._usable + self._passed_over.total())
        return f"{100 * share:.0f} % of it was {_REASONS.get(reason, reason)}"

    def _reason_against(self, situation: Situation) -> str:
        reasons = {
            situation.flaw: situation.flaw,
            "paused": situation.is_paused,
            "fault": situation.has_fault and not self._despite_model,
            "passing": situation.is_passing,
            "rest": situation.rest and not self._despite_model,
            "unsure": self.is_provisional and (situation.alarm_label or not situation.is_plain_work),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")
