"""A fault needs a machine: where none has been heard lately, a moment that sounds like a fault is a clatter."""

import math
from collections.abc import Sequence

from edge_app.core.ewma import Q15
from firmware.manifest import NO_MACHINE, Q15_ONE

# With these, a machine that starts with a fault is believed after 0.36 s, which is longer than a spoken "s".
_MEMORY_S = 1.0
_CLOSED_FROM_Q15 = 0.7 * Q15_ONE


class MachineGate:
    """Holds fault scores back while the model has mostly heard no machine."""

    def __init__(self, labels: Sequence[str], normal: Sequence[str], hop_s: float) -> None:
        self._no_machine = labels.index(NO_MACHINE) if NO_MACHINE in normal else None
        self._faults = [index for index, label in enumerate(labels) if label not in normal]
        self._weight = 1 - math.exp(-hop_s / _MEMORY_S)
        self._decisions = 0
        self._lately_q15 = 0.0

    def update(self, scores_q15: Q15) -> Q15:
        """The scores, with the faults' given to NO_MACHINE for as long as that has had most of the recent ones."""
        if self._no_machine is None:
            return scores_q15
        self._decisions += 1
        weight = max(self._weight, 1 / self._decisions)  # at first, the mean of all so far
        self._lately_q15 += weight * (int(scores_q15[self._no_machine]) - self._lately_q15)
        if self._lately_q15 < _CLOSED_FROM_Q15:
            return scores_q15
        gated = scores_q15.copy()
        gated[self._no_machine] += gated[self._faults].sum()
        gated[self._faults] = 0
        return gated
