"""Assigns each true box to the predictions that should find it."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import centres, sides
from edge_app.apps.vision.detector import Detector
from training.images.samples import Truth

_ANCHOR_RATIO = 4.0  # an anchor is assigned boxes whose sides are within this factor of its own
_IGNORED_COST = 100  # added to an ignored box's cost, so that any other comes first


def targets(detector: Detector, truth: Truth) -> NDArray[np.float32]:
    """For each prediction: the centre and sides of its box, the box's class, and its number from 1.

    The number is 0 where there is no box, and -1 where the box is ignored.

    A box is assigned to the four nearest cells, at every anchor of about its shape. Where two compete for one,
    the nearer gets it.
    """
    anchors = np.array(detector.settings.anchors_px)
    stride = detector.settings.stride
    boxes, classes, ignored = truth
    middles = centres(boxes)
    extents = np.maximum(sides(boxes), 1)
    misfit = np.abs(np.log(extents[:, None] / anchors)).max(axis=2)
    box, anchor = np.nonzero((misfit < math.log(_ANCHOR_RATIO)) | (misfit == misfit.min(axis=1, keepdims=True)))
    position = middles[box] / stride - 0.5
    cells = (np.floor(position) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]).astype(int)
    cells = cells.clip(0, np.array(detector.grid[::-1]) - 1)
    cost = (np.linalg.norm(cells - position, axis=2) + misfit[box, anchor] + _IGNORED_COST * ignored[box]).ravel()
    predictions = ((cells[..., 1] * detector.grid[1] + cells[..., 0]) * len(anchors) + anchor).ravel()
    order = np.argsort(cost, kind="stable")
    predictions, first = np.unique(predictions[order], return_index=True)
    box = np.tile(box, 4)[order][first]
    rows = np.zeros((len(detector.anchors_px), 6), np.float32)
    rows[:, 2:4] = 1  # keeps the unused rows finite
    rows[predictions] = np.column_stack((middles[box], extents[box], classes[box], np.where(ignored[box], -1, box + 1)))
    return rows
