"""Looks for a sensor's noise in the frames of a compressed stream."""

from collections import deque

import numpy as np

from edge_app.apps.vision.patches import Patches, PerPatch, difference_without_flicker, differences_from_nearest

# The shortest stretch in which noise is looked for
_STRETCH_S = 0.34
_STRETCH_FRAMES = 4
_BACK_AND_FORTH = 1.5  # a patch's steps together, against where they have led
_NOISY_SHARE = 0.3
_NOISY_STRETCHES = 3  # in a row, since one with a key frame also goes back and forth
_LOOP_RATIO = 0.2  # of the differences from the nearest frame to those from the previous one
_LEAST_LOOP_STEP = 1.0


class NoiseCheck:
    """Noise and motion move a patch back and forth. An encoder that refines it only moves it onwards."""

    def __init__(self) -> None:
        self._before: list[Patches] = []
        self._steps: list[PerPatch] = []
        self._from_previous = 0.0
        self._stretch_s = 0.0
        self._noisy_stretches = 0
        self.is_looping = False

    def is_live(self, patches: Patches, steps: PerPatch, recent: deque[Patches], elapsed_s: float) -> bool:
        if not self._steps:
            self._before = list(recent)
            self._from_previous = 0.0
            self._stretch_s = 0.0
        self._steps.append(steps)
        self._from_previous += difference_without_flicker(patches, recent[-1])
        self._stretch_s += elapsed_s
        if len(self._steps) < _STRETCH_FRAMES or self._stretch_s < _STRETCH_S:
            return False
        travelled = np.sum(self._steps, axis=0)
        loop_limit = max(travelled.mean() / _LOOP_RATIO, _LEAST_LOOP_STEP * len(self._steps))
        self.is_looping = self._from_previous > loop_limit
        self._steps = []
        has_returned = travelled > _BACK_AND_FORTH * differences_from_nearest(patches, self._before)
        is_noisy = has_returned.mean() >= _NOISY_SHARE and not self.is_looping
        self._noisy_stretches = self._noisy_stretches + 1 if is_noisy else 0
        return self._noisy_stretches >= _NOISY_STRETCHES
