"""Average precision at an IoU of 0.5, by COCO's rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import Detections, areas, intersections, iou
from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import size_of
from edge_app.core.ewma import Q15
from firmware.manifest import Q15_ONE
from training.images.samples import Sample, Truth

FLOOR_Q15 = Q15_ONE // 256  # the lowest score above zero that an int8 model gives
_HIT_IOU = 0.5
_RECALLS = np.linspace(0, 1, 101)


class MatchedImage(NamedTuple):
    """One image's detections beside its truth."""

    found: Detections
    truth: Truth
    matches: NDArray[np.int64]  # for each detection the true box that it hit, or -1


class Curve(NamedTuple):
    """A precision-recall curve, with a point for each detection from the best on."""

    scores_q15: NDArray[np.int32]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]

    @property
    def average_precision(self) -> float:
        best_beyond = np.append(np.maximum.accumulate(self.precision[::-1])[::-1], 0)
        return float(best_beyond[np.searchsorted(self.recall, _RECALLS)].mean())

    def at(self, threshold_q15: int) -> tuple[float, float]:
        """Precision and recall of the detections that reach the threshold."""
        count = int((self.scores_q15 >= threshold_q15).sum())
        return (float(self.precision[count - 1]), float(self.recall[count - 1])) if count else (0.0, 0.0)


def match(found: Detections, truth: Truth) -> MatchedImage:
    """Best first, each detection takes the free box that it overlaps most. One inside a crowd is dropped."""
    same_class = found.classes[:, None] == truth.classes
    overlaps = iou(found.boxes, truth.boxes) * (same_class & ~truth.ignored)
    matches = np.full(len(found.boxes), -1)
    for index in np.flatnonzero((overlaps >= _HIT_IOU).any(axis=1)):
        best = overlaps[index].argmax()
        if overlaps[index, best] >= _HIT_IOU:
            matches[index] = best
            overlaps[:, best] = 0
    inside = intersections(found.boxes, truth.boxes) >= _HIT_IOU * areas(found.boxes)[:, None]
    counts = (matches >= 0) | ~(inside & same_class & truth.ignored).any(axis=1)
    return MatchedImage(
        Detections(found.boxes[counts], found.scores_q15[counts], found.classes[counts]), truth, matches[counts]
    )


def to_q15(scores: NDArray[np.floating]) -> Q15:
    return np.nan_to_num(scores * Q15_ONE).clip(0, Q15_ONE - 1).astype(np.int32)


def match_scores(detector: Detector, scores_q15: Q15, samples: Sequence[Sample]) -> list[MatchedImage]:
    """Decode a network's output for each sample, and match the detections to its true boxes."""
    pairs = zip(scores_q15, samples, strict=True)
    return [match(detector.decode(scores, size_of(image), FLOOR_Q15), truth) for scores, (image, truth) in pairs]


def true_classes(images: Sequence[MatchedImage]) -> NDArray[np.int64]:
    return np.concatenate([image.truth.classes[~image.truth.ignored] for image in images])


def curve(images: Sequence[MatchedImage], classes: Sequence[int]) -> Curve:
    chosen = np.isin(np.concatenate([image.found.classes for image in images]), classes)
    scores_q15 = np.concatenate([image.found.scores_q15 for image in images])[chosen]
    order = np.argsort(-scores_q15, kind="stable")
    hits = (np.concatenate([image.matches for image in images])[chosen][order] >= 0).cumsum()
    boxes = np.isin(true_classes(images), classes).sum()
    return Curve(scores_q15[order], hits / np.arange(1, len(hits) + 1), hits / max(1, boxes))


def mean_ap50(images: Sequence[MatchedImage]) -> float:
    """The mean AP50 over the classes that the images hold."""
    present = np.unique(true_classes(images))
    return float(np.mean([curve(images, [index]).average_precision for index in present])) if len(present) else 0.0


def best_threshold_q15(images: Sequence[MatchedImage], classes: Sequence[int]) -> int:
    """The middle of the thresholds whose F1 is within a point of the best, which leaves room on both sides."""
    pooled = curve(images, classes)
    thresholds = np.arange(Q15_ONE // 10, Q15_ONE, FLOOR_Q15)
    precision, recall = np.array([pooled.at(threshold) for threshold in thresholds.tolist()]).T
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
    return int(np.median(thresholds[f1 >= f1.max() - 0.01]))


def detection_figures(
    images: Sequence[MatchedImage], labels: Sequence[str], normal: Sequence[str], on_q15: int
) -> dict[str, Any]:
    """Precision, recall and the counts of images are at the threshold `on_q15`."""

    def rounded(ap50: float, points: Curve) -> dict[str, float]:
        values = (ap50, *points.at(on_q15))
        return {key: round(value, 5) for key, value in zip(("ap50", "precision", "recall"), values, strict=True)}

    counts = np.bincount(true_classes(images), minlength=len(labels))
    curves = {label: curve(images, [index]) for index, label in enumerate(labels) if counts[index]}
    faults = [index for index, label in enumerate(labels) if label not in normal]
    has_fault, top_q15 = fault_scores(images, faults)
    return {
        **rounded(mean_ap50(images), curve(images, range(len(labels)))),
        "threshold": round(on_q15 / Q15_ONE, 3),
        "per_class": {
            label: {**rounded(points.average_precision, points), "count": int(counts[labels.index(label)])}
            for label, points in curves.items()
        },
        "images": len(images),
        "normal_images": int((~has_fault).sum()),
        "false_alarms": int((~has_fault & (top_q15 >= on_q15)).sum()),
        "missed": int((has_fault & (top_q15 < on_q15)).sum()),
    }


def fault_scores(images: Sequence[MatchedImage], faults: Sequence[int]) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """For each image, whether it holds a fault, and the highest score that any fault got in it."""
    return (
        np.array([np.isin(image.truth.classes, faults).any() for image in images]),
        np.array([image.found.scores_q15[np.isin(image.found.classes, faults)].max(initial=0) for image in images]),
    )
