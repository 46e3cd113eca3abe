"""From the user's folder to checked, split images and a detector. Needs no TensorFlow, so mistakes show at once."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from edge_app.vision.detector import Detector
from hw.errors import InputError
from training.conveyor.settings import Settings
from training.conveyor.survey import plan_detector
from training.folders import is_simulated
from training.images.catalogue import find_images
from training.images.samples import Sample, choose_validation, load_samples
from training.labels import match_normal
from training.recipe import TrainingRequest


@dataclass(frozen=True)
class TrainingSet:
    detector: Detector
    labels: list[str]
    normal: list[str]
    simulated: bool
    training: list[Sample]
    validation: list[Sample]
    held_out_by: str


def prepare(request: TrainingRequest, settings: Settings, rng: np.random.Generator) -> TrainingSet:
    if request.noise or request.unlabelled:
        raise InputError(f"{'--noise' if request.noise else '--unlabelled'} is for sound; leave it out for images")
    entries = find_images(request.data, "train")
    labels = sorted({mark.label for entry in entries for mark in entry.marks})
    if all(mark.crowd for entry in entries for mark in entry.marks):
        raise InputError(f"{request.data}: no image has a box; label the lumps that should raise the alarm")
    normal = match_normal(request.data, labels, request.normal)
    held, held_out_by = choose_validation(entries, rng)
    if held is None:
        raise InputError(f"{request.data}: too few images with a box to spare one for validation; label more")
    detector = Detector(plan_detector(list(compress(entries, ~held)), settings, rng))
    samples = load_samples(entries, labels, detector.settings.input_px)
    simulated = any(is_simulated(image) for image in {entry.image.parent: entry.image for entry in entries}.values())
    training, validation = (list(compress(samples, side)) for side in (~held, held))
    return TrainingSet(detector, labels, normal, simulated, training, validation, held_out_by)
