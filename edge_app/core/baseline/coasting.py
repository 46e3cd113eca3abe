"""Whether a machine is running down or up. On the way it passes speeds that no baseline has heard."""

from collections import deque

from edge_app.core.baseline.observer import PERIOD_S

_COMPARED_OBSERVATIONS = 3
_STEP_DB = 0.3
_REMEMBERED_OBSERVATIONS = round(20 / PERIOD_S)
_BELOW_WORK_DB = 1.0
_LONGEST_START_S = 60.0


class Coasting:
    """The level must keep setting new lows, or after a rest new highs. So a level that only swings excuses nothing."""

    def __init__(self) -> None:
        self._levels_db: deque[float] = deque(maxlen=_REMEMBERED_OBSERVATIONS)
        self._starting_s = 0.0  # still

    def take(self, level_db: float, work_db: float, is_at_rest: bool) -> bool:
        """`work_db` is the level of the normal state that is most like the sound."""
        self._starting_s = _LONGEST_START_S if is_at_rest else self._starting_s - PERIOD_S
        self._levels_db.append(level_db)
        earlier_db = list(self._levels_db)[:-_COMPARED_OBSERVATIONS]
        if not earlier_db or level_db > work_db - _BELOW_WORK_DB:
            return False
        is_starting = self._starting_s > 0 and level_db > max(earlier_db[-_COMPARED_OBSERVATIONS:]) + _STEP_DB
        return is_starting or level_db < min(earlier_db) - _STEP_DB
