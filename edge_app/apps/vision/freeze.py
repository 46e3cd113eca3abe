"""Tells a frozen camera from one that watches a belt at rest, by whether the sensor's noise still comes through.

An encoder also changes a picture that is frozen: it refines it, and rounds it anew at each key frame. A camera may
stamp a clock on it, or go round a few old frames. So a change is not enough: the camera has to show a sign of life.
"""

from collections import deque
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.source import Frame, Image

Patches = NDArray[np.float32]  # a row of grey levels for each
PerPatch = NDArray[np.float32]

_PATCH_PX = 8  # an encoder's block
_ROWS, _COLUMNS = 16, 20
_LOOP_FRAMES = 12
_SAME = 0.01  # differences are mean squares, in grey levels
_MOVED = 150.0  # more than an encoder's rounding
_WIDE_SHARE = 0.15  # of the patches; more than a clock covers

_STRETCH_S, _STRETCH_FRAMES = 0.34, 4  # the least in which noise is looked for
_BACK_AND_FORTH = 1.5  # a patch's steps together, against where they have led
_NOISY_SHARE = 0.3
_NOISY_STRETCHES = 3  # in a row, since one with a key frame also goes back and forth
_LOOP_RATIO = 0.2  # of the differences from the nearest frame to those from the previous one
_LEAST_LOOP_STEP = 1.0

_KEY_FRAME_SHARE, _RENEWED_SHARE = 0.5, 0.88  # of the detailed patches
_ENOUGH_RENEWALS = 2  # in a row; one may differ only because the encoder has chosen another quality
_LONG_CALM_S = 2.5  # after which one is enough, since the next would come too late
_REMEMBERED_KEY_FRAMES = 4
_SLIGHT_RATIO, _KEPT_RATIO = 0.33, 0.67  # of the change that the last key frame made

_REPEATING_LIMIT_S = 0.7  # health adds a second
_UNCOMPRESSED_LIMIT_S = 2.0
_LIMIT_GAPS = 2.25  # between key frames, so that two have come
_LEAST_LIMIT_S, _GREATEST_LIMIT_S = 4.5, 10.5
_ABRUPT_FRAMES = 5
_LONGEST_FRAME_S = 0.5  # time in which no frames came shows nothing


def patches_of(image: Image) -> Patches:
    """Blocks from all over the picture, at its own resolution: scaling would average the noise away."""
    height, width = image.shape[0] // _PATCH_PX, image.shape[1] // _PATCH_PX
    if not (height and width):
        return patches_of(np.asarray(cv2.resize(image, (_PATCH_PX, _PATCH_PX)), np.uint8))
    blocks = image[: height * _PATCH_PX, : width * _PATCH_PX].reshape(height, _PATCH_PX, width, _PATCH_PX, 3)
    rows = (2 * np.arange(_ROWS)[:, None] + 1) * height // (2 * _ROWS)
    columns = (2 * np.arange(_COLUMNS) + 1) * width // (2 * _COLUMNS)
    return cv2.cvtColor(blocks[rows, :, columns].reshape(-1, _PATCH_PX**2, 3), cv2.COLOR_BGR2GRAY).astype(np.float32)


def _differences(first: Patches, second: Patches) -> PerPatch:
    change = first - second
    return np.einsum("...i,...i", change, change) / _PATCH_PX**2


def _typical(differences: PerPatch) -> float:
    """The median, since a clock would rule the mean."""
    return float(np.sort(differences)[len(differences) // 2])


def _from_nearest(patches: Patches, earlier: Iterable[Patches]) -> PerPatch:
    """The differences from whichever earlier frame is most like this one, so that a loop counts as standing still."""
    return _differences(patches, min(earlier, key=lambda each: cv2.norm(patches, each, cv2.NORM_L1)))


def _unlit_difference(patches: Patches, previous: Patches) -> float:
    """The mean difference that a flickering lamp does not explain."""
    gains = (patches.mean(axis=1) + 1) / (previous.mean(axis=1) + 1)
    return float(_differences(patches, gains[:, None] * (previous + 1) - 1).mean())


def _limit_s(frame: Frame) -> float:
    """How long its source may go without a sign of life."""
    if not frame.may_repeat:
        return _UNCOMPRESSED_LIMIT_S
    return min(max(_LIMIT_GAPS * frame.key_frame_gap_s, _LEAST_LIMIT_S), _GREATEST_LIMIT_S)


class _Noise:
    """Noise and a running belt move a patch back and forth. An encoder that refines it only moves it onwards."""

    def __init__(self) -> None:
        self._before: list[Patches] = []
        self._steps: list[PerPatch] = []
        self._from_previous = 0.0
        self._lasted_s = 0.0
        self._noisy_stretches = 0
        self.is_looping = False

    def shows_life(self, patches: Patches, steps: PerPatch, recent: deque[Patches], passed_s: float) -> bool:
        if not self._steps:
            self._before = list(recent)
            self._from_previous = 0.0
            self._lasted_s = 0.0
        self._steps.append(steps)
        self._from_previous += _unlit_difference(patches, recent[-1])
        self._lasted_s += passed_s
        if len(self._steps) < _STRETCH_FRAMES or self._lasted_s < _STRETCH_S:
            return False
        travelled = np.sum(self._steps, axis=0)
        self.is_looping = self._from_previous > max(travelled.mean() / _LOOP_RATIO, _LEAST_LOOP_STEP * len(self._steps))
        self._steps = []
        has_returned = travelled > _BACK_AND_FORTH * _from_nearest(patches, self._before)
        is_noisy = has_returned.mean() >= _NOISY_SHARE and not self.is_looping
        self._noisy_stretches = self._noisy_stretches + 1 if is_noisy else 0
        return self._noisy_stretches >= _NOISY_STRETCHES


class _KeyFrames:
    """Noise too faint for other frames still alters every detailed block of a key frame. Rounding alone spares many."""

    def __init__(self) -> None:
        self._earlier: deque[Patches] = deque(maxlen=_REMEMBERED_KEY_FRAMES)
        self._renewals = 0
        self._calm_s = 0.0
        self._replaced: Patches | None = None  # by the last key frame with new noise
        self._key_frame_step = 0.0

    def renewals_in_a_row(self, patches: Patches, steps: PerPatch, previous: Patches, passed_s: float) -> int:
        """Zero unless this is a key frame with new noise. One without any ends the row, and so does refining."""
        detail = patches.var(axis=1)
        is_detailed = detail >= np.sort(detail)[2 * len(detail) // 3]
        self._calm_s += passed_s
        if (steps[is_detailed] > _SAME).mean() < _KEY_FRAME_SHARE:
            return 0
        is_new = np.min([steps, *(_differences(patches, each) for each in self._earlier)], axis=0) > _SAME
        if is_new[is_detailed].mean() >= _RENEWED_SHARE:
            self._renewals = max(self._renewals + 1, _ENOUGH_RENEWALS if self._calm_s > _LONG_CALM_S else 1)
            self._replaced = previous
            self._key_frame_step = _typical(steps[is_detailed])
        elif self._is_partial_noise(patches, steps, is_detailed):
            return 0
        else:
            self._renewals = 0
            self._replaced = None
        self._earlier.append(patches)
        self._calm_s = 0.0
        return self._renewals

    def _is_partial_noise(self, patches: Patches, steps: PerPatch, is_detailed: NDArray[np.bool_]) -> bool:
        """Some noise gets into the frames after a key frame. Unlike refining, it does not undo what that changed."""
        if self._replaced is None or _typical(steps[is_detailed]) > _SLIGHT_RATIO * self._key_frame_step:
            return False
        return _typical(_differences(patches, self._replaced)[is_detailed]) > _KEPT_RATIO * self._key_frame_step


class FreezeCheck:
    """Once frozen, a camera stays so until it shows life."""

    def __init__(self) -> None:
        self._recent: deque[Patches] = deque(maxlen=_LOOP_FRAMES)
        self._noise = _Noise()
        self._key_frames = _KeyFrames()
        self._has_changed = np.zeros(_ROWS * _COLUMNS, bool)  # since the last sign of life
        self._at_s = 0.0
        self._lifeless_s = 0.0
        self._repeating_s = 0.0
        self._changing_frames = 0  # in a row, up to the last that differed at all
        self.is_frozen = False

    def take(self, frame: Frame) -> None:
        patches = patches_of(frame.image)
        passed_s = min(frame.end_s - self._at_s, _LONGEST_FRAME_S)
        self._at_s = frame.end_s
        if self._recent and passed_s >= 0:
            self._judge(patches, frame, passed_s)
        else:  # the input begins, or begins again
            self._note_life()
        self._recent.append(patches)

    def _judge(self, patches: Patches, frame: Frame, passed_s: float) -> None:
        steps = _from_nearest(patches, self._recent)
        self._lifeless_s += passed_s
        if steps.any():
            is_wide = (steps > _SAME).mean() >= _WIDE_SHARE
            self._changing_frames = self._changing_frames + 1 if is_wide and not self._repeating_s else int(is_wide)
            self._repeating_s = 0.0
        else:
            self._repeating_s += passed_s
        if self._shows_life(patches, steps, frame.may_repeat, passed_s):
            self._note_life()
        # An encoder lets a scene settle over some frames. Repeats that begin at once come from after it.
        may_repeat = frame.may_repeat and self._changing_frames < _ABRUPT_FRAMES
        repeats_too_long = self._repeating_s > _REPEATING_LIMIT_S and not may_repeat
        if not self.is_frozen and (repeats_too_long or self._lifeless_s > _limit_s(frame)):
            self.is_frozen = True
            self._key_frames = _KeyFrames()

    def _shows_life(self, patches: Patches, steps: PerPatch, is_compressed: bool, passed_s: float) -> bool:
        self._has_changed |= steps > (_MOVED if is_compressed else _SAME)
        has_changed_widely = bool(self._has_changed.mean() >= _WIDE_SHARE)
        if not is_compressed:
            return has_changed_widely
        is_noisy = self._noise.shows_life(patches, steps, self._recent, passed_s)
        renewals = self._key_frames.renewals_in_a_row(patches, steps, self._recent[-1], passed_s)
        needed = _ENOUGH_RENEWALS + 1 if self.is_frozen else _ENOUGH_RENEWALS
        is_renewed = renewals >= needed and not self._noise.is_looping
        return has_changed_widely or is_noisy or is_renewed

    def _note_life(self) -> None:
        self._has_changed[:] = False
        self._lifeless_s = 0.0
        self._repeating_s = 0.0
        self.is_frozen = False
