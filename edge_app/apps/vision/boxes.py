"""Boxes as rows of left, top, right and bottom."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.core.ewma import Q15

Boxes = NDArray[np.float32]

MAX_DETECTIONS = 256
_SAME_OBJECT_IOU = 0.4
_VOTING_IOU = 0.7


class Detections(NamedTuple):
    """The boxes found in one picture, with their scores and classes, best first."""

    boxes: Boxes
    scores_q15: Q15
    classes: NDArray[np.int64]


def centres(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Boxes) -> NDArray[np.float32]:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """The area that each of `first` (rows) shares with each of `second` (columns)."""
    ours = first.T[:, :, None]
    theirs = np.ascontiguousarray(second.T)
    width = np.minimum(ours[2], theirs[2]) - np.maximum(ours[0], theirs[0])
    height = np.minimum(ours[3], theirs[3]) - np.maximum(ours[1], theirs[1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    shared = intersections(first, second)
    unions = areas(first)[:, None] + areas(second) - shared
    return (shared / np.maximum(unions, 1e-9)).astype(np.float32, copy=False)


def touches_edge(boxes: Boxes, size_px: tuple[int, int]) -> NDArray[np.bool_]:
    """Whether the picture's edge may hide part of the object."""
    margin_px = 0.01 * max(size_px) + 0.03 * sides(boxes)
    return ((boxes[:, :2] < margin_px) | (boxes[:, 2:] > np.array(size_px) - margin_px)).any(axis=1)


def suppress(candidates: Detections, across_classes: bool) -> Detections:
    """Non-maximum suppression. The boxes that one replaces vote on its edges, which averages out int8's rounding."""
    boxes, scores_q15, classes = candidates
    if not len(boxes):
        return candidates
    if across_classes:
        apart = boxes
    else:  # classes that are moved apart never suppress each other
        offsets = (classes * (np.ptp(boxes) + 1)).astype(np.float32)
        apart = boxes + offsets[:, None]
    weights = scores_q15.astype(np.float32)
    corner_and_sides = np.hstack((apart[:, :2], sides(apart))).tolist()
    indices = cv2.dnn.NMSBoxes(corner_and_sides, weights.tolist(), 0, _SAME_OBJECT_IOU)
    kept = np.array(indices, int)[:MAX_DETECTIONS]
    votes = (iou(apart[kept], apart) > _VOTING_IOU) * weights
    return Detections(votes @ boxes / votes.sum(axis=1, keepdims=True), scores_q15[kept], classes[kept])
