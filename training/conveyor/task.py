"""A detector's training batches, its objective and its validation score."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import centred
from training.conveyor.loss import DetectionLoss
from training.conveyor.targets import targets
from training.devices import Batch, predict
from training.fitting import Draw, Objective
from training.images.augment import Augmentation, Mosaic
from training.images.samples import Sample, StoredSample, Truth
from training.images.scoring import MatchedImage, match_scores, mean_ap50, to_q15

_SCORED_AT_ONCE = 8


class DetectionTask:
    """Gives the training loop all that it needs for one detector."""

    def __init__(self, detector: Detector, wanted: Callable[[Truth], NDArray[np.float32]] | None = None) -> None:
        """`wanted` gives each prediction's target, for a detector whose outputs are not the usual ones."""
        self._detector = detector
        self._wanted = wanted or partial(targets, detector)
        self._loss = DetectionLoss(detector)

    def drawer(self, samples: Sequence[StoredSample], settings: Augmentation, rng: np.random.Generator) -> Draw:
        mosaic = Mosaic(samples, self._detector.settings.input_px, settings, rng, self._detector.enhanced)
        return lambda count: self._batch([mosaic.draw() for _ in range(count)])

    def objective(self, network: keras.Model, validation: Sequence[Sample]) -> Objective:
        def validate() -> dict[str, float]:
            matched, mean_loss = self.score(network, validation)
            return {"loss": mean_loss, "ap50": mean_ap50(matched)}

        # On few boxes an early epoch often leads by chance, while the last ones are the best settled.
        chance = 1 / math.sqrt(sum(len(sample.truth.boxes) for sample in validation))
        return Objective(self._loss, validate, lambda figures: figures["ap50"], chance)

    def score(self, network: keras.Model, samples: Sequence[Sample]) -> tuple[list[MatchedImage], float]:
        """The detections, and the mean loss."""
        matched = []
        losses = []
        for start in range(0, len(samples), _SCORED_AT_ONCE):
            batch = samples[start : start + _SCORED_AT_ONCE]
            pixels, wanted = self._batch([each._replace(image=self._detector.canvas(each.image)) for each in batch])
            scores = predict(network, pixels)
            matched += match_scores(self._detector, to_q15(scores), batch)
            losses += [float(self._loss(wanted, scores))] * len(batch)
        return matched, float(np.mean(losses))

    def _batch(self, canvases: Sequence[Sample]) -> Batch:
        pixels = centred(np.stack([canvas.image for canvas in canvases])).astype(np.float32)
        return pixels, np.stack([self._wanted(canvas.truth) for canvas in canvases])
