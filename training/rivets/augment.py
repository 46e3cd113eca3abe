"""Makes new training rivets from those that were scanned."""

import numpy as np
from numpy.typing import NDArray

from training.rivets.examples import Examples, SpooledExamples

_GAIN_SPREAD = 0.01
_SHIFT_POSITIONS = 0.1
_WIDEST_BLEND_RAD = 1.2
_RIVETS_IN_A_MEAN = 2000


class Augmenter:
    """An endless supply of blended, shifted and mirrored rivets, each with its label."""

    def __init__(self, scanned: SpooledExamples, mirror: bool, rng: np.random.Generator) -> None:
        self._scanned = scanned
        self._mirror = mirror
        self._rng = rng
        self._by_label = np.argsort(scanned.truth, kind="stable")
        self._counts = np.bincount(scanned.truth)
        self._starts = np.cumsum(self._counts) - self._counts
        rivets, truth = scanned.sample(_RIVETS_IN_A_MEAN)
        sums = np.array([rivets[truth == label].sum(axis=0) for label in range(len(self._counts))])
        means = sums / np.bincount(truth).clip(1)[:, None, None]
        self._means = (means + means[:, ::-1]) / 2 if mirror else means

    def draw(self, count: int) -> Examples:
        rng = self._rng
        chosen = rng.integers(len(self._by_label), size=count)
        truth = self._scanned.truth[chosen]
        others = self._by_label[self._starts[truth] + rng.integers(self._counts[truth])]
        # A blend of two rivets of one label that lies as far from the label's mean as they do, with new noise.
        angle = rng.uniform(-_WIDEST_BLEND_RAD, _WIDEST_BLEND_RAD, (count, 1, 1))
        means = self._means[truth]
        rivets = means + np.cos(angle) * (self._read(chosen) - means) + np.sin(angle) * (self._read(others) - means)
        rivets += rng.normal(0, _SHIFT_POSITIONS, (count, 1, 1)) * np.gradient(rivets, axis=1)
        rivets *= rng.normal(1, _GAIN_SPREAD, (count, 1, 1))
        return Examples(rivets.astype(np.float32), truth)

    def _read(self, chosen: NDArray[np.int64]) -> NDArray[np.float32]:
        rivets = self._scanned.rivets.stack(chosen)
        is_mirrored = self._rng.random((len(chosen), 1, 1)) < 0.5 * self._mirror
        return np.where(is_mirrored, rivets[:, ::-1], rivets)
