"""Statistics for the input check: how much detail a camera's picture has at each scale."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.picture import blank_cause
from edge_app.core.input_check import InputStats
from hw.source import Image

_SCALES = 4
_LEAST_DETAIL = 0.45  # in grey levels, at the scales where a sensor's noise has averaged out


def input_stats_of(grey: Image) -> InputStats:
    """The statistics are logarithms: of the contrast at each scale against the brightness, and of the brightness."""
    level = grey.astype(np.float32)
    details = []
    for _ in range(_SCALES):
        coarser = cv2.pyrDown(level)
        finer = cv2.pyrUp(coarser, dstsize=level.shape[::-1])
        rim_px = min(2, min(level.shape) // 4)  # where a mere slope would look like an edge
        detail = (level - finer)[rim_px : len(level) - rim_px, rim_px : level.shape[1] - rim_px]
        details.append(math.sqrt(np.square(detail).mean()))
        level = cast(NDArray[np.float32], coarser)
    brightness = float(level.mean()) + 1
    contrasts = [(detail + 0.1) / brightness for detail in details]
    logarithms = np.log(np.array([*contrasts, brightness], np.float32))
    if max(details[2:]) < _LEAST_DETAIL:
        return InputStats(logarithms, blank_cause(brightness))
    return InputStats(logarithms, "")
