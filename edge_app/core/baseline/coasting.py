"""Whether a machine is running down or up. On the way it passes speeds that no baseline has heard."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_app.core.baseline.observer import PERIOD_S, Levels, total_db

_COMPARED_OBSERVATIONS = 3
_STEP_DB = 0.3
_REMEMBERED_OBSERVATIONS = round(20 / PERIOD_S)
_BELOW_WORK_DB = 1.0
_LONGEST_START_S = 60.0
_JUMP_DB = 8.0
_JUMP_OBSERVATIONS = round(5 / PERIOD_S)
_LEAST_RUN_OBSERVATIONS = 6
_RUN_DB = 8.0
_MOST_COASTING_SHARE = 0.4  # of a learning. Beyond that, it is how the machine works


class Coasting:
    """The level must keep setting new lows, or after a rest new highs. So a level that only swings excuses nothing."""

    def __init__(self) -> None:
        self._levels_db: deque[float] = deque(maxlen=_REMEMBERED_OBSERVATIONS)
        self._starting_s = 0.0  # still

    @property
    def has_jumped(self) -> bool:
        recent_db = list(self._levels_db)[-_JUMP_OBSERVATIONS:]
        return max(recent_db) - min(recent_db) >= _JUMP_DB

    def take(self, level_db: float, below_db: float, is_at_rest: bool) -> bool:
        """`below_db` is how much quieter it is than the normal state that is most like it."""
        self._starting_s = _LONGEST_START_S if is_at_rest else self._starting_s - PERIOD_S
        self._levels_db.append(level_db)
        earlier_db = list(self._levels_db)[:-_COMPARED_OBSERVATIONS]
        if not earlier_db or below_db < _BELOW_WORK_DB:
            return False
        is_starting = self._starting_s > 0 and level_db > max(earlier_db[-_COMPARED_OBSERVATIONS:]) + _STEP_DB
        return is_starting or level_db < min(earlier_db) - _STEP_DB


def settled_rows(steady_db: Levels) -> NDArray[np.intp]:
    """Those that are in no long run of a falling or rising level. Such a run would make every speed on it normal."""
    levels_db = np.array([total_db(row) for row in steady_db])
    slopes_db = np.pad(levels_db[2:] - levels_db[:-2], 1, "edge")
    ways = np.sign(slopes_db) * (np.abs(slopes_db) > _STEP_DB / 2)
    is_coasting = np.zeros(len(levels_db), bool)
    for run in np.split(np.arange(len(ways)), np.flatnonzero(np.diff(ways)) + 1):
        is_coasting[run] = ways[run[0]] and len(run) >= _LEAST_RUN_OBSERVATIONS and np.ptp(levels_db[run]) >= _RUN_DB
    return np.flatnonzero(~is_coasting | (is_coasting.mean() > _MOST_COASTING_SHARE))
