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
_ENDING_SHARE = 0.9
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
        self._normal_s = 0.0

    @property
    def limit(self) -> float:
        """Lower once it is active, so that sound near the limit raises one alarm and not many."""
        return limit_of(self.dial) * (_ENDING_SHARE if self.is_active else 1)

    @property
    def is_idle(self) -> bool:
        return not (self.is_active or self._progress)

    def note_departure(self, distance: float) -> None:
        clearness = min(1.0, max(0.0, (distance / limit_of(self.dial) - 1) / (_CLEAR_SHARE - 1)))
        pace = 1 / _SLOWEST_S + clearness * (1 / _QUICKEST_S - 1 / _SLOWEST_S)
        needed_s = max(1 / pace, (self.dial.confirm_ms or 0) / 1000)
        self._progress = min(1.0, self._progress + PERIOD_S / needed_s)
        self._normal_s = 0.0
        self.is_active |= self._progress >= 1 - _ROUNDING

    def note_normal(self) -> None:
        self._progress = max(0.0, self._progress - PERIOD_S / _FORGOTTEN_AFTER_S)
        self._normal_s += PERIOD_S
        self.is_active &= self._normal_s < _ENDED_AFTER_S

    def note_other(self) -> None:
        """The sound is something else that is not normal. So it ends nothing."""
        self._progress = 0.0
        self._normal_s = 0.0


def alarm_indices(distances: NDArray[np.float32], dial: Dial) -> list[int]:
    """At which of these successive distances an alarm would rise."""
    confirmation = Confirmation(dial)
    # Most of a day is normal, and changes nothing once a few seconds of it have passed.
    is_far = distances > _ENDING_SHARE * limit_of(dial)
    matters = np.convolve(np.append(is_far, False), np.ones(round(_ENDED_AFTER_S / PERIOD_S) + 1))[: len(distances)]
    indices = []
    for index in np.flatnonzero(matters).tolist():
        was_active = confirmation.is_active
        if distances[index] > confirmation.limit:
            confirmation.note_departure(float(distances[index]))
        else:
            confirmation.note_normal()
        if confirmation.is_active and not was_active:
            indices.append(index)
    return indices
