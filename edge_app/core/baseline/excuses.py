"""When a departure from the baseline is no news: the model has named it, or a person has said that it is harmless."""

from collections import deque

import numpy as np

from edge_app.core.baseline.observer import PERIOD_S, WINDOW_S, Levels, Observation
from edge_app.core.baseline.situation import Situation

FRESH_AFTER_OBSERVATIONS = round(WINDOW_S / PERIOD_S) + 2  # a window then holds nothing from before
_STEADY_OBSERVATIONS = 12
_STEADY_DB = 2.0
_DOUBTFUL_SCORE = 0.04


class Excuses:
    """A model may take a leak for soot blowing. So where it has doubts, sound that is dead steady has no excuse."""

    def __init__(self) -> None:
        self.is_passing = False
        self._left = 0
        self._is_unmasked = False
        self._recent: deque[tuple[Observation, float]] = deque(maxlen=_STEADY_OBSERVATIONS)

    @property
    def holds(self) -> bool:
        return self._left > 0

    def take(self, observation: Observation, situation: Situation, normal_db: Levels | None, is_normal: bool) -> None:
        if is_normal or not self.holds:
            self._recent.clear()
        self._recent.append((observation, situation.fault_score))
        if is_normal or not (situation.is_passing or situation.is_suspect):
            self._is_unmasked = False
        elif not self._is_unmasked and normal_db is not None and self._is_steady_and_doubtful(normal_db):
            self._is_unmasked = True
            self._left = 0
        self.is_passing = situation.is_passing and not self._is_unmasked
        if self.is_passing or situation.is_paused or situation.has_fault:
            self._left = FRESH_AFTER_OBSERVATIONS
        else:
            self._left = max(0, self._left - 1)

    def _is_steady_and_doubtful(self, normal_db: Levels) -> bool:
        observations, scores = zip(*self._recent, strict=True)
        if not self.is_passing or len(scores) < _STEADY_OBSERVATIONS or np.mean(scores) < _DOUBTFUL_SCORE:
            return False
        bands = min(len(normal_db), *(len(each.steady_db) for each in observations))
        rises_db = observations[-1].steady_db[:bands] - normal_db[:bands]
        risen = np.flatnonzero(rises_db >= np.median(rises_db))
        high_db = np.quantile([each.mean_db[risen].mean() for each in observations], 0.75)
        return bool(high_db - min(each.steady_db[risen].mean() for each in observations) < _STEADY_DB)
