"""How long a departure from the baseline must last before it is believed, and normal sound before that ends."""

import numpy as np
from numpy.typing import NDArray

from edge_app.core.baseline.observer import PERIOD_S
from edge_app.core.dial import Dial

_CALMEST_LIMIT = 1.5
_CLEAR_SHARE = 1.4  # of the limit, from which a departure is believed as quickly as any
_QUICKEST_S = 3.0
_SLOWEST_S = 10.0
_FORGOTTEN_AFTER_S = 1.5
_ENDED_AFTER_S = 2.0
_ENDED_SLOWLY_AFTER_S = 60.0  # while the sound stays near the limit, so that a slow fault raises one alarm and not many
_NEAR_SHARE = 0.65  # of the limit
_FALLEN_SHARE = 0.5  # of the departure
_NEWEST_WEIGHT = 0.1
_ROUNDING = 1e-6


def limit_of(dial: Dial) -> float:
    """The distance beyond which sound is unusual."""
    return float(_CALMEST_LIMIT**dial.calmness)


class Confirmation:
    """Rises after three seconds of a clear departure, or ten of a slight one."""

    def __init__(self, dial: Dial) -> None:
        self.dial = dial
        self.is_active = False
        self._progress = 0.0  # it rises at 1
        self._recovery = 0.0  # it ends at 1
        self._departure = 0.0  # the distance, lately

    @property
    def limit(self) -> float:
        return limit_of(self.dial)

    @property
    def is_idle(self) -> bool:
        return not (self.is_active or self._progress)

    def note_departure(self, distance: float, least_s: float = 0.0) -> None:
        self._departure += (1 if self.is_idle else _NEWEST_WEIGHT) * (distance - self._departure)
        clearness = min(1.0, max(0.0, (distance / self.limit - 1) / (_CLEAR_SHARE - 1)))
        pace = 1 / _SLOWEST_S + clearness * (1 / _QUICKEST_S - 1 / _SLOWEST_S)
        needed_s = max(1 / pace, least_s, (self.dial.confirm_ms or 0) / 1000)
        self._progress = min(1.0, self._progress + PERIOD_S / needed_s)
        self._recovery = 0.0
        self.is_active |= self._progress >= 1 - _ROUNDING

    def note_normal(self, distance: float = 0.0) -> None:
        has_fallen = distance < max(_NEAR_SHARE * self.limit, _FALLEN_SHARE * self._departure)
        self._progress = max(0.0, self._progress - PERIOD_S / (_FORGOTTEN_AFTER_S if has_fallen else _SLOWEST_S))
        self._recovery += PERIOD_S / (_ENDED_AFTER_S if has_fallen else _ENDED_SLOWLY_AFTER_S)
        self.is_active &= self._recovery < 1 - _ROUNDING

    def note_other(self) -> None:
        """The sound is something else that is not normal. So it ends nothing."""
        self._progress = 0.0
        self._recovery = 0.0


def alarm_indices(distances: NDArray[np.float32], dial: Dial) -> list[int]:
    """At which of these successive distances an alarm would rise."""
    confirmation = Confirmation(dial)
    limit = confirmation.limit
    indices = []
    index = 0
    for start in np.flatnonzero(distances > limit).tolist():  # most of a day is normal, and changes nothing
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
