"""The detector's loss, given the box that each prediction should find."""

import math
from typing import Any

import tensorflow as tf
from keras import ops

from edge_app.apps.vision.detector import CONFIDENCE, REACH_ANCHORS, Detector

_BOX_WEIGHT = 3.0
_IOU_POWER = 4
_EPSILON = 1e-7


def complete_iou(middle: Any, extent: Any, true_middle: Any, true_extent: Any) -> tuple[Any, Any]:
    """IoU, and CIoU: that less penalties for the distance between the centres and for another shape."""
    low = middle - extent / 2
    high = middle + extent / 2
    true_low = true_middle - true_extent / 2
    true_high = true_middle + true_extent / 2
    shared = _area(ops.relu(ops.minimum(high, true_high) - ops.maximum(low, true_low)))
    iou = shared / (_area(extent) + _area(true_extent) - shared)
    hull = ops.maximum(high, true_high) - ops.minimum(low, true_low)
    distance = ops.sum(ops.square(middle - true_middle), -1) / ops.sum(ops.square(hull), -1)
    angles = [ops.arctan(each[..., 0] / each[..., 1]) for each in (extent, true_extent)]
    shape = 4 / math.pi**2 * ops.square(angles[0] - angles[1])
    return iou, iou - distance - shape * ops.stop_gradient(shape / (1 - iou + shape + _EPSILON))


class DetectionLoss:
    """CIoU and class losses where there is a box, and a confidence loss everywhere.

    Of the predictions assigned to a box, those that already find it best count most, and should be as confident
    as the best IoU. The others learn a low confidence, so confidence comes to rank boxes by how well they fit.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.__name__ = "detection_loss"

    def __call__(self, targets: Any, scores: Any) -> Any:
        detector = self._detector
        signed = 2 * scores[..., :CONFIDENCE] - 1
        middle = detector.centres_px + signed[..., :2] * detector.reach_px
        extent = detector.anchors_px * ops.exp(math.log(REACH_ANCHORS) * signed[..., 2:])
        iou, ciou = complete_iou(middle, extent, targets[..., :2], targets[..., 2:4])
        numbers = ops.cast(ops.relu(targets[..., 5]), "int32")
        images = ops.shape(scores)[0]
        per_image = ops.max(numbers) + 1
        box_ids = numbers + per_image * ops.arange(images)[:, None]

        def best_for_the_box(values: Any) -> Any:
            return tf.gather(tf.math.unsorted_segment_max(values, box_ids, per_image * images), box_ids)

        alignment = ops.sqrt(scores[..., CONFIDENCE] + 1e-6) * (iou + 0.01) ** _IOU_POWER
        weight = ops.stop_gradient(ops.where(numbers > 0, alignment / best_for_the_box(alignment), 0.0))
        loss = _BOX_WEIGHT * weight * (1 - ciou)
        confidence = weight * ops.stop_gradient(best_for_the_box(iou))
        loss += ops.where(targets[..., 5] < 0, 0.0, _cross_entropy(confidence, scores[..., CONFIDENCE]))
        classes = scores.shape[-1] - CONFIDENCE - 1
        if classes:
            one_hot = ops.one_hot(ops.cast(targets[..., 4], "int32"), classes)
            loss += weight * ops.sum(_cross_entropy(one_hot, scores[..., CONFIDENCE + 1 :]), -1)
        # A batch with hardly a box must not take a huge step.
        return ops.sum(loss) / ops.maximum(ops.sum(weight), 4.0 * ops.cast(images, "float32"))


def _area(extent: Any) -> Any:
    return extent[..., 0] * extent[..., 1]


def _cross_entropy(targets: Any, score: Any) -> Any:
    return -targets * ops.log(score + _EPSILON) - (1 - targets) * ops.log(1 - score + _EPSILON)
