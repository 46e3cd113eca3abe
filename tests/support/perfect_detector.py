"""The scores that a detector which makes no mistakes would give."""

import numpy as np

from edge_app.apps.vision.detector import REACH_ANCHORS, Detector, DetectorSettings
from training.conveyor.targets import targets
from training.images.samples import Truth

SETTINGS = DetectorSettings(
    input_px=(128, 96), stride=8, anchors_px=[(12, 12), (24, 20), (48, 40)], frame_px=(640, 480)
)
DETECTOR = Detector(SETTINGS)


def truth_of(boxes, classes=None, crowd=None):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    zeros = np.zeros(len(boxes), int)
    return Truth(boxes, zeros if classes is None else np.array(classes), zeros > 0 if crowd is None else crowd)


def perfect_scores(truth, classes=1, confidence=0.999, detector=DETECTOR):
    """What a network that has met its targets gives."""
    wanted = targets(detector, truth)
    offsets = (wanted[:, :2] - detector.centres_px) / detector.reach_px
    ratios = np.log(wanted[:, 2:4] / detector.anchors_px) / np.log(REACH_ANCHORS)
    one_hot = np.eye(classes)[wanted[:, 4].astype(int)][:, : classes if classes > 1 else 0]
    scores = np.hstack(((offsets + 1) / 2, (ratios + 1) / 2, confidence * (wanted[:, 5:] > 0), one_hot))
    return scores.clip(0, 1).astype(np.float32)
