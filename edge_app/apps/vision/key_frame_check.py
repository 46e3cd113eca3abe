"""Looks for a sensor's noise in the key frames of a compressed stream."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.patches import UNCHANGED, Patches, PerPatch, differences, median_difference

# Of the detailed patches: how many a key frame changes, and how many are new if it has new noise
_KEY_FRAME_SHARE = 0.5
_RENEWED_SHARE = 0.88
ENOUGH_RENEWALS = 2  # in a row; one may differ only because the encoder has chosen another quality
_LONG_GAP_S = 2.5  # after which one is enough, since the next would come too late
_REMEMBERED_KEY_FRAMES = 4
# Of the change that the last key frame made
_SLIGHT_RATIO = 0.33
_KEPT_RATIO = 0.67


class KeyFrameCheck:
    """Counts renewals: key frames that bring new noise.

    Noise too faint for other frames still alters every detailed block of a key frame. Rounding alone spares many.
    """

    def __init__(self) -> None:
        self._earlier: deque[Patches] = deque(maxlen=_REMEMBERED_KEY_FRAMES)
        self._renewals = 0
        self._since_key_frame_s = 0.0
        self._replaced: Patches | None = None  # by the last key frame with new noise
        self._key_frame_step = 0.0

    def renewals_in_a_row(self, patches: Patches, steps: PerPatch, previous: Patches, elapsed_s: float) -> int:
        """Zero unless this is a key frame with new noise. One without any ends the row, and so does refining."""
        detail = patches.var(axis=1)
        is_detailed = detail >= np.sort(detail)[2 * len(detail) // 3]
        self._since_key_frame_s += elapsed_s
        if (steps[is_detailed] > UNCHANGED).mean() < _KEY_FRAME_SHARE:
            return 0
        from_key_frames = (differences(patches, each) for each in self._earlier)
        is_new = np.min([steps, *from_key_frames], axis=0) > UNCHANGED
        if is_new[is_detailed].mean() >= _RENEWED_SHARE:
            min_renewals = ENOUGH_RENEWALS if self._since_key_frame_s > _LONG_GAP_S else 1
            self._renewals = max(self._renewals + 1, min_renewals)
            self._replaced = previous
            self._key_frame_step = median_difference(steps[is_detailed])
        elif self._is_partial_noise(patches, steps, is_detailed):
            return 0
        else:
            self._renewals = 0
            self._replaced = None
        self._earlier.append(patches)
        self._since_key_frame_s = 0.0
        return self._renewals

    def _is_partial_noise(self, patches: Patches, steps: PerPatch, is_detailed: NDArray[np.bool_]) -> bool:
        """Some noise gets into the frames after a key frame. Unlike refining, it does not undo what that changed."""
        if self._replaced is None or median_difference(steps[is_detailed]) > _SLIGHT_RATIO * self._key_frame_step:
            return False
        return median_difference(differences(patches, self._replaced)[is_detailed]) > _KEPT_RATIO * self._key_frame_step
