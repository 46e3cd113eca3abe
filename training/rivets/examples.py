"""Cut-out rivets with their labels, in memory or on disk."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.spool import Spool
from training.subsampling import spread_over


class Examples(NamedTuple):
    """Cut-out rivets in memory, with the index of each one's label."""

    rivets: NDArray[np.float32]  # (count, POSITIONS, GATES)
    truth: NDArray[np.int64]


class SpooledExamples(NamedTuple):
    """Cut-out rivets on disk, with the index of each one's label."""

    rivets: Spool
    truth: NDArray[np.int64]

    def sample(self, at_most_per_label: int) -> Examples:
        places = [np.flatnonzero(self.truth == label) for label in np.unique(self.truth)]
        return self._read(np.sort(np.concatenate([each[spread_over(len(each), at_most_per_label)] for each in places])))

    def thinned(self, at_most: int) -> Examples:
        """An even sample in which each label keeps its share, and none is left out."""
        firsts = np.unique(self.truth, return_index=True)[1]
        return self._read(np.union1d(firsts, spread_over(len(self.truth), at_most)))

    def _read(self, chosen: NDArray[np.int64]) -> Examples:
        return Examples(self.rivets.stack(chosen), self.truth[chosen])
