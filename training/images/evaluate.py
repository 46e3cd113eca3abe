"""Scores a bundle on labelled images, through the device's own monitor."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from edge_app.apps.vision.boxes import Detections
from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import size_of
from edge_app.core.monitor import Monitor
from firmware.bundle import Bundle
from hw.image_file import read_image
from hw.source import Frame
from training.folders import is_simulated
from training.images.catalogue import Entry, find_images
from training.images.samples import Truth, truth_of
from training.images.scoring import FLOOR_Q15, detection_figures, match

_NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.int32), np.zeros(0, np.int64))


def evaluate_images(bundle: Bundle, detector: Detector, data: Path) -> dict[str, Any]:
    entries = find_images(data, "test")
    manifest = bundle.manifest
    results = detect_all(bundle, detector, entries)
    return {
        "data": "simulated" if any(is_simulated(entry.image) for entry in entries) else "real",
        **detection_figures(
            [match(*result) for result in results], manifest.labels, manifest.normal, manifest.alarm_rule.on_q15
        ),
        "blank_images": sum(found is _NOTHING for found, _ in results),
    }


def detect_all(bundle: Bundle, detector: Detector, entries: Sequence[Entry]) -> list[tuple[Detections, Truth]]:
    """An image that a device would call blank has no detections, and its boxes count as missed."""
    labels = bundle.manifest.labels
    monitor = Monitor(bundle)
    results = []
    for entry in entries:  # so that an unknown class is named at once
        truth_of(entry, labels, (1, 1))
    for entry in tqdm(entries, desc="Evaluating", unit="image", file=sys.stderr, disable=None):
        image = read_image(entry.image)
        monitor.reset()
        (step,) = monitor.feed([Frame(image, 0.0, is_still=True)])
        found = _NOTHING if step.scores_q15 is None else detector.decode(step.scores_q15, size_of(image), FLOOR_Q15)
        results.append((found, truth_of(entry, labels, size_of(image))))
    return results
