"""What changes slowly: the sound's rise above normal, a standing fault's growth, and drift."""

import math
import statistics
from collections import deque

import numpy as np

from edge_app.core.baseline.observer import PERIOD_S, Levels, Observation

WORSE_DB = 6.0
_GAIN_SHARE = 0.1  # of the bands: those that have risen least show a change of load
_MOST_GAIN_DB = 4.0
_LEAST_EXCESS = 0.25  # of the normal power. Less cannot be measured, so growth is counted from there
_SETTLING_OBSERVATIONS = 2
_STEADY_OBSERVATIONS = 5  # and twice as many, to outlast a passing noise, before growth is believed
_BACKGROUND_EVERY_S = 2.0
_BACKGROUND_KEPT = 150  # five minutes
_MUFFLED_DB = 5.0
_DRIFT_MEMORY_S = 180.0
_DRIFT_TOLD_EVERY_S = 6 * 3600.0  # at most
_USUAL_DISTANCE = 0.4
_DRIFT_FROM = 0.65
_DRIFT_UNTIL = 0.5
_MOST_DRIFT = 1.2  # so that a sudden change takes a minute to count


def rises_db(steady_db: Levels, normal_db: Levels) -> tuple[Levels, float]:
    """Each band's rise above normal, and how much of that a change of load explains."""
    bands = min(len(steady_db), len(normal_db))
    changes_db = steady_db[:bands] - normal_db[:bands]
    gain_db = float(np.partition(changes_db, int(_GAIN_SHARE * bands))[int(_GAIN_SHARE * bands)])
    return changes_db, min(_MOST_GAIN_DB, max(-_MOST_GAIN_DB, gain_db))


def heard_db(steady_db: Levels, normal_db: Levels) -> float:
    """The bands' mean rise, which a sensor's gain and response do not change."""
    changes_db, gain_db = rises_db(steady_db, normal_db)
    return round(float(changes_db.mean()) - gain_db, 1)


class Background:
    """The quiet sound of the last minutes, which stands in until there is a baseline. It raises no alarm."""

    def __init__(self) -> None:
        self._kept: deque[Levels] = deque(maxlen=_BACKGROUND_KEPT)
        self._kept_at_s = -math.inf
        self._median_db: Levels | None = None

    def take(self, observation: Observation) -> None:
        if observation.at_s - self._kept_at_s < _BACKGROUND_EVERY_S - PERIOD_S / 2:
            return
        if self._kept and len(self._kept[-1]) != len(observation.steady_db):
            self._kept.clear()
        self._kept.append(observation.steady_db)
        self._kept_at_s = observation.at_s
        self._median_db = None

    @property
    def levels_db(self) -> Levels | None:
        if self._median_db is None and self._kept:
            self._median_db = np.sort(self._kept, axis=0)[(len(self._kept) - 1) // 2]
        return self._median_db

    def is_muffled(self, observation: Observation) -> bool:
        """Whether most of the higher bands have fallen, by themselves and against the lowest."""
        levels_db = self.levels_db
        if levels_db is None or len(levels_db) != len(observation.steady_db):
            return False
        low_db, higher_db = np.split(observation.steady_db - levels_db, [len(levels_db) // 4])
        return bool(np.median(higher_db) < min(0, low_db.mean()) - _MUFFLED_DB)


class Growth:
    """Follows one standing fault's own sound: its power beyond the normal, and its knocks."""

    def __init__(self, normal_db: Levels) -> None:
        self._normal_db = normal_db
        self._count = 0
        self._recent_db: deque[tuple[float, float]] = deque(maxlen=2 * _STEADY_OBSERVATIONS)
        self._first_db: list[float] = []
        self._told_db = 0.0

    def take(self, observation: Observation) -> float | None:
        """How far it has grown since the alarm, each time that is another 6 dB."""
        self._count += 1
        if self._count <= _SETTLING_OBSERVATIONS:
            return None
        changes_db, gain_db = rises_db(observation.steady_db, self._normal_db)
        excess = float(np.maximum(10 ** (changes_db / 10) - 10 ** (gain_db / 10), 0).mean())
        self._recent_db.append((10 * math.log10(max(excess, _LEAST_EXCESS)), float(observation.knock_db.max())))
        recent_db = list(zip(*self._recent_db, strict=True))
        if not self._first_db:
            if len(self._recent_db) == _STEADY_OBSERVATIONS:
                self._first_db = [statistics.median(each) for each in recent_db]
            return None
        grown_db = max(sorted(each)[1] - first_db for each, first_db in zip(recent_db, self._first_db, strict=True))
        if grown_db < self._told_db + WORSE_DB:
            return None
        self._told_db = grown_db
        return round(grown_db, 1)


class Drift:
    """Tells once when the distance has been near its limit for minutes."""

    def __init__(self) -> None:
        self._distance = _USUAL_DISTANCE
        self._has_been_back = True
        self._since_told_s = math.inf

    def take(self, distance: float) -> bool:
        self._distance += (min(distance, _MOST_DRIFT) - self._distance) * PERIOD_S / _DRIFT_MEMORY_S
        self._since_told_s += PERIOD_S
        self._has_been_back |= self._distance < _DRIFT_UNTIL
        if self._distance < _DRIFT_FROM or not self._has_been_back or self._since_told_s < _DRIFT_TOLD_EVERY_S:
            return False
        self._has_been_back = False
        self._since_told_s = 0.0
        return True
