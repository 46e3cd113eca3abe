"""A run's validation images: stored with it, and turned into what the release gate needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_app.apps.vision.detector import Detector
from training.images.augment import Augmentation, Mosaic
from training.images.samples import Sample, Truth
from training.recipe import ReleaseData
from training.run import stored_arrays

_CALIBRATION_IMAGES = 60  # and as many again that are augmented
_MAX_EXAMPLES = 1000


@dataclass(frozen=True)
class BoxData(ReleaseData):
    """The held-out data that an object detector's recipe hands to `quantize`."""

    detector: Detector
    samples: Sequence[Sample]  # the examples with their boxes


def release_data(path: Path, detector: Detector) -> BoxData:
    rng = np.random.default_rng(0)
    stored = restore_samples(path)
    samples = [stored[index] for index in rng.permutation(len(stored))[:_MAX_EXAMPLES]]
    mosaic = Mosaic(stored, detector.settings.input_px, Augmentation(), rng)
    shape = (*detector.settings.input_px[::-1], 3)
    calibration = [*samples[:_CALIBRATION_IMAGES], *(mosaic.draw() for _ in range(_CALIBRATION_IMAGES))]
    return BoxData(
        calibration=[sample.image for sample in calibration],
        examples=[sample.image for sample in samples],
        extremes={
            "flat black": np.zeros(shape, np.uint8),
            "flat white": np.full(shape, 255, np.uint8),
            "flat grey": np.full(shape, 128, np.uint8),
            "noise": 255 * rng.integers(2, size=shape, dtype=np.uint8),
        },
        detector=detector,
        samples=samples,
    )


def save_samples(path: Path, samples: Sequence[Sample]) -> None:
    truths = [sample.truth for sample in samples]
    np.savez_compressed(
        path,
        pixels=np.concatenate([sample.image.ravel() for sample in samples]),
        shapes=[sample.image.shape for sample in samples],
        counts=[len(truth.boxes) for truth in truths],
        boxes=np.concatenate([truth.boxes for truth in truths]),
        classes=np.concatenate([truth.classes for truth in truths]),
        ignored=np.concatenate([truth.ignored for truth in truths]),
    )


def restore_samples(path: Path) -> list[Sample]:
    with stored_arrays(path) as stored:
        shapes = stored["shapes"]
        ends = stored["counts"].cumsum()[:-1]
        pixels = np.split(stored["pixels"], shapes.prod(axis=1).cumsum()[:-1])
        truths = map(Truth, *(np.split(stored[field], ends) for field in Truth._fields))
        return list(map(Sample, map(np.reshape, pixels, shapes), truths))
