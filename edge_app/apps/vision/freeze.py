"""Tells a frozen camera from one that watches a still scene, by whether the sensor's noise still comes through.

An encoder also changes a picture that is frozen: it refines it, and rounds it anew at each key frame. A camera may
stamp a clock on it, or loop over a few old frames. So not every change shows that the camera is live.
"""

from collections import deque

import numpy as np

from edge_app.apps.vision.key_frame_check import ENOUGH_RENEWALS, KeyFrameCheck
from edge_app.apps.vision.noise_check import NoiseCheck
from edge_app.apps.vision.patches import PATCH_COUNT, UNCHANGED, Patches, PerPatch, differences_from_nearest, patches_of
from hw.source import Frame

_LOOP_FRAMES = 12
_MOVED = 150.0  # a patch's difference that is more than an encoder's rounding
_WIDE_SHARE = 0.15  # of the patches; more than a clock covers

_REPEATING_LIMIT_S = 0.7  # health adds a second
_UNCOMPRESSED_LIMIT_S = 2.0
_LIMIT_GAPS = 2.25  # between key frames, so that two have come
_LEAST_LIMIT_S = 4.5
_GREATEST_LIMIT_S = 10.5
_ABRUPT_FRAMES = 5
_LONGEST_FRAME_S = 0.5  # time in which no frames came shows nothing


def _limit_s(frame: Frame) -> float:
    """How long the frame's source may go without showing that it is live."""
    if not frame.may_repeat:
        return _UNCOMPRESSED_LIMIT_S
    return min(max(_LIMIT_GAPS * frame.key_frame_gap_s, _LEAST_LIMIT_S), _GREATEST_LIMIT_S)


class FreezeCheck:
    """Decides whether a camera is frozen. Once it is, it stays so until it shows that it is live."""

    def __init__(self) -> None:
        self._recent: deque[Patches] = deque(maxlen=_LOOP_FRAMES)
        self._noise = NoiseCheck()
        self._key_frames = KeyFrameCheck()
        self._has_changed = np.zeros(PATCH_COUNT, bool)  # since the camera last showed that it is live
        self._at_s = 0.0
        self._since_live_s = 0.0
        self._repeating_s = 0.0
        self._changing_frames = 0  # in a row, up to the last that differed at all
        self.is_frozen = False

    def take(self, frame: Frame) -> None:
        patches = patches_of(frame.image)
        elapsed_s = min(frame.end_s - self._at_s, _LONGEST_FRAME_S)
        self._at_s = frame.end_s
        if self._recent and elapsed_s >= 0:
            self._judge(patches, frame, elapsed_s)
        else:  # the input begins, or begins again
            self._mark_live()
        self._recent.append(patches)

    def _judge(self, patches: Patches, frame: Frame, elapsed_s: float) -> None:
        steps = differences_from_nearest(patches, self._recent)
        self._since_live_s += elapsed_s
        if steps.any():
            is_wide = (steps > UNCHANGED).mean() >= _WIDE_SHARE
            if not is_wide:
                self._changing_frames = 0
            elif self._repeating_s:
                self._changing_frames = 1
            else:
                self._changing_frames += 1
            self._repeating_s = 0.0
        else:
            self._repeating_s += elapsed_s
        if self._is_live(patches, steps, frame.may_repeat, elapsed_s):
            self._mark_live()
        # An encoder lets a scene settle over some frames. Repeats that begin at once come from after it.
        may_repeat = frame.may_repeat and self._changing_frames < _ABRUPT_FRAMES
        repeats_too_long = self._repeating_s > _REPEATING_LIMIT_S and not may_repeat
        if not self.is_frozen and (repeats_too_long or self._since_live_s > _limit_s(frame)):
            self.is_frozen = True
            self._key_frames = KeyFrameCheck()

    def _is_live(self, patches: Patches, steps: PerPatch, is_compressed: bool, elapsed_s: float) -> bool:
        threshold = _MOVED if is_compressed else UNCHANGED
        self._has_changed |= steps > threshold
        has_changed_widely = bool(self._has_changed.mean() >= _WIDE_SHARE)
        if not is_compressed:
            return has_changed_widely
        is_noisy = self._noise.is_live(patches, steps, self._recent, elapsed_s)
        renewals = self._key_frames.renewals_in_a_row(patches, steps, self._recent[-1], elapsed_s)
        needed = ENOUGH_RENEWALS + 1 if self.is_frozen else ENOUGH_RENEWALS
        is_renewed = renewals >= needed and not self._noise.is_looping
        return has_changed_widely or is_noisy or is_renewed

    def _mark_live(self) -> None:
        self._has_changed[:] = False
        self._since_live_s = 0.0
        self._repeating_s = 0.0
        self.is_frozen = False
