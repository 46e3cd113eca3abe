"""How long a departure from the baseline must last before it is believed, and normal sound before that ends."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_app.core.baseline.observer import PERIOD_S
from edge_app.core.dial import Dial

_CALMEST_LIMIT = 1.5
_CLEAR_SHARE = 1.4  # of the limit, from which a departure is believed as quickly as any
_QUICKEST_S = 3.0
_SLOWEST_S = 10.0
_FORGOTTEN_AFTER_S = 1.5
_NEWEST_WEIGHT = 0.1
# A clear departure in one stroke of a cycle counts once it has filled this share of the time
_RECURRING_SHARE = 0.22
_RECURRING_MEMORY_S = 30.0
# How long normal sound must last
_ENDED_AFTER_S = 2.0
_NEAR_ENDED_AFTER_S = 60.0  # while it stays near the limit
_NEAR_SHARE = 0.65  # of the limit
_FALLEN_SHARE = 0.5  # of the departure
_CYCLE_S = 10.0  # where the departure comes with each stroke
_BACK_AT_ONCE_S = 6.0
_SLIGHT_S = 600.0  # where a slight one has come back, as a faint leak does with each dip in the load
_ROUNDING = 1e-6


def limit_of(dial: Dial) -> float:
    """The distance beyond which sound is unusual."""
    return float(_CALMEST_LIMIT**dial.calmness)


class Confirmation:
    """Rises after three seconds of a clear departure, or ten of a slight one. One that keeps returning is one alarm."""

    def __init__(self, dial: Dial) -> None:
        self.dial = dial
        self.is_active = False
        self._progress = 0.0  # it rises at 1
        self._recovery = 0.0  # it ends at 1
        self._departure = 0.0  # the distance, lately
        self.forget_returns()

    def forget_returns(self) -> None:
        self._share = 0.0
        self._since_end_s = math.inf
        self._ending_s = _ENDED_AFTER_S

    @property
    def limit(self) -> float:
        return limit_of(self.dial)

    @property
    def is_idle(self) -> bool:
        return not (self.is_active or self._progress)

    def note_departure(self, distance: float, least_s: float = 0.0) -> None:
        self.wait(PERIOD_S)
        self._departure += (1 if self.is_idle else _NEWEST_WEIGHT) * (distance - self._departure)
        clearness = min(1.0, max(0.0, (distance / self.limit - 1) / (_CLEAR_SHARE - 1)))
        pace = 1 / _SLOWEST_S + clearness * (1 / _QUICKEST_S - 1 / _SLOWEST_S)
        needed_s = max(1 / pace, least_s, (self.dial.confirm_ms or 0) / 1000)
        self._progress = min(1.0, self._progress + PERIOD_S / needed_s)
        self._recovery = 0.0
        has_lasted = self._progress >= 1 - _ROUNDING
        if clearness == 1 and (self.dial.confirm_ms or 0) <= 1000 * _QUICKEST_S:  # a longer one asks for no breaks
            self._share += PERIOD_S / _RECURRING_MEMORY_S
        if not self.is_active and (has_lasted or self._share >= _RECURRING_SHARE):
            self._rise(has_lasted)

    def note_normal(self, distance: float = 0.0, is_at_rest: bool = False) -> None:
        self.wait(PERIOD_S)
        ending_s = min(self._ending_s, _CYCLE_S) if is_at_rest else self._ending_s
        has_fallen = distance < max(_NEAR_SHARE * self.limit, _FALLEN_SHARE * self._departure)
        self._progress = max(0.0, self._progress - PERIOD_S / (_FORGOTTEN_AFTER_S if has_fallen else _SLOWEST_S))
        self._recovery += PERIOD_S / max(ending_s, 0.0 if has_fallen else _NEAR_ENDED_AFTER_S)
        if self.is_active and self._recovery >= 1 - _ROUNDING:
            self.is_active = False
            self._share = 0.0
            self._since_end_s = 0.0

    def note_other(self) -> None:
        """The sound is something else that is not normal. So it ends nothing, and what went before still counts."""
        self._recovery = 0.0

    def note_excused(self) -> None:
        """The sound is not normal, for a known reason."""
        self._progress = 0.0
        self._share = 0.0
        self._recovery = 0.0

    def wait(self, seconds: float) -> None:
        self._share *= math.exp(-seconds / _RECURRING_MEMORY_S)
        self._since_end_s += seconds

    def _rise(self, has_lasted: bool) -> None:
        self.is_active = True
        if self._since_end_s <= _SLIGHT_S and self._departure < _CLEAR_SHARE * self.limit:
            self._ending_s = _SLIGHT_S
        elif self._since_end_s <= _BACK_AT_ONCE_S or not has_lasted:
            self._ending_s = _CYCLE_S
        else:
            self._ending_s = _ENDED_AFTER_S


def alarm_indices(distances: NDArray[np.float32], dial: Dial) -> list[int]:
    """At which of these successive distances an alarm would rise."""
    confirmation = Confirmation(dial)
    limit = confirmation.limit
    indices = []
    index = 0
    for start in np.flatnonzero(distances > limit).tolist():  # most of a day is normal, and only lets time pass
        confirmation.wait(PERIOD_S * max(0, start - index))
        index = max(index, start)
        while index < len(distances) and (index == start or not confirmation.is_idle):
            was_active = confirmation.is_active
            distance = float(distances[index])
            if distance > limit:
                confirmation.note_departure(distance)
            else:
                confirmation.note_normal(distance)
            if confirmation.is_active and not was_active:
                indices.append(index)
            index += 1
    return indices
