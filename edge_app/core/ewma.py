"""The fixed-point smoothing of successive scores."""

import numpy as np
from numpy.typing import NDArray

from firmware.manifest import Q15_ONE

Q15 = NDArray[np.int32]


def smooth(state_q15: Q15, scores_q15: Q15, alpha_q15: int | Q15) -> Q15:
    """state + alpha * (score - state), elementwise, on scores from 0 to 32767.

    The step is rounded away from zero, so a constant input is reached exactly, and it is never longer
    than the distance left. The largest product is below 2**30, so int32 cannot overflow.
    """
    distance = scores_q15 - state_q15
    return state_q15 + np.sign(distance) * ((alpha_q15 * np.abs(distance) + (Q15_ONE - 1)) >> 15)


class Ewma:
    """An exponentially weighted moving average of each label's score."""

    def __init__(self, alpha_q15: int, labels: int) -> None:
        self._alpha_q15 = alpha_q15
        self.state: Q15 = np.zeros(labels, np.int32)

    def update(self, scores_q15: Q15) -> Q15:
        self.state = smooth(self.state, scores_q15, self._alpha_q15)
        return self.state
