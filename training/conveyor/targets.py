"""Which of the network's answers should find each box."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import centres, sides
from edge_app.apps.vision.detector import Detector
from training.images.samples import Truth

_ANCHOR_RATIO = 4.0  # an anchor answers for boxes whose sides are within this factor of its own
_LAST = 100  # added to an ignored box's cost, so that any other comes first


def targets(detector: Detector, truth: Truth) -> NDArray[np.float32]:
    """For each answer: the centre and sides of its box, the box's class, and its number from 1.

    The number is 0 where there is no box, and -1 where the box is ignored.

    A box is offered to the four nearest cells, at every anchor of about its shape. Where two want one answer,
    the nearer gets it.
    """
    anchors, stride = np.array(detector.settings.anchors_px), detector.settings.stride
    boxes, classes, ignored = truth
    middles, extents = centres(boxes), np.maximum(sides(boxes), 1)
    misfit = np.abs(np.log(extents[:, None] / anchors)).max(axis=2)
    box, anchor = np.nonzero((misfit < math.log(_ANCHOR_RATIO)) | (misfit == misfit.min(axis=1, keepdims=True)))
    position = middles[box] / stride - 0.5
    cells = (np.floor(position) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]).astype(int)
    cells = cells.clip(0, np.array(detector.grid[::-1]) - 1)
    cost = (np.linalg.norm(cells - position, axis=2) + misfit[box, anchor] + _LAST * ignored[box]).ravel()
    answers = ((cells[..., 1] * detector.grid[1] + cells[..., 0]) * len(anchors) + anchor).ravel()
    order = np.argsort(cost, kind="stable")
    answers, first = np.unique(answers[order], return_index=True)
    box = np.tile(box, 4)[order][first]
    wanted = np.zeros((len(detector.anchors_px), 6), np.float32)
    wanted[:, 2:4] = 1  # keeps the unused rows finite
    wanted[answers] = np.column_stack((middles[box], extents[box], classes[box], np.where(ignored[box], -1, box + 1)))
    return wanted
