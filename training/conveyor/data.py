"""From the user's folder to checked, split images and a detector. Needs no TensorFlow, so mistakes show at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from edge_app.vision.detector import Detector
from hw.errors import InputError
from training.conveyor.settings import Settings
from training.conveyor.survey import plan_detector
from training.folders import is_collected, is_simulated
from training.images.catalogue import Entry, find_images
from training.images.samples import Sample, StoredSample, choose_validation, open_samples
from training.labels import FirstSpelling, match_normal
from training.recipe import TrainingRequest
from training.review import leaked, lopsided, say, too_few
from training.run import Source
from training.sources import repeats
from training.thinning import thinned

_ENOUGH_IMAGES = 30
_MOST_REPEATS = 30
_MOST_HELD_OUT = 400  # with boxes, and as many without


@dataclass(frozen=True)
class TrainingSet:
    detector: Detector
    labels: list[str]
    normal: list[str]
    simulated: bool
    training: list[StoredSample]
    validation: list[Sample]
    held_out_by: str
    remarks: list[str]


def prepare(request: TrainingRequest, settings: Settings, rng: np.random.Generator) -> TrainingSet:
    if request.noise or request.unlabelled:
        raise InputError(f"{'--noise' if request.noise else '--unlabelled'} is for sound; leave it out for images")
    sets = [find_images(source.path, "train") for source in request.sources]
    entries = [entry for found in sets for entry in found]
    spelt = FirstSpelling()
    labels = sorted({spelt(mark.label) for entry in entries for mark in entry.marks})
    if all(mark.crowd for entry in entries for mark in entry.marks):
        raise InputError(f"{request.data}: no image has a box; label the lumps that should raise the alarm")
    normal = match_normal(request.data, labels, request.normal_among(labels))
    held, shown, held_out_by = _sides(request.sources, sets, rng)
    if not held.any():
        raise InputError(f"{request.data}: too few images with a box to spare one for validation; label more")
    detector = Detector(plan_detector(list(compress(entries, ~held)), settings, rng))
    samples, fingerprints = open_samples(entries, labels, detector.settings.input_px)
    prints = [(fingerprint, entry.image.name) for fingerprint, entry in zip(fingerprints, entries, strict=True)]
    boxes = Counter(spelt(mark.label) for entry in entries for mark in entry.marks)
    images = Counter(label for entry in entries for label in {spelt(mark.label) for mark in entry.marks})
    remarks = too_few(images, "images", _ENOUGH_IMAGES) + lopsided(boxes, "boxes")
    remarks = say(remarks + leaked(compress(prints, ~held), compress(prints, held)))
    learnt = {fingerprint for fingerprint, _ in compress(prints, ~held)}
    held &= [fingerprint not in learnt for fingerprint, _ in prints]
    if not any(entry.marks for entry in compress(entries, held)):
        raise InputError(f"{request.data}: every validation image with a box is in training too; remove the copies")
    simulated = any(is_simulated(image) for image in {entry.image.parent: entry.image for entry in entries}.values())
    training = [sample for sample, times in zip(samples, shown, strict=True) for _ in range(times)]
    validation = _in_memory(list(compress(samples, held)))
    return TrainingSet(detector, labels, normal, simulated, training, validation, held_out_by, remarks)


def _in_memory(held_out: Sequence[StoredSample]) -> list[Sample]:
    kinds = ([each for each in held_out if bool(len(each.truth.boxes)) == has_boxes] for has_boxes in (True, False))
    return [each.loaded() for kind in kinds for each in thinned(kind, _MOST_HELD_OUT)]


def _sides(
    sources: Sequence[Source], sets: Sequence[Sequence[Entry]], rng: np.random.Generator
) -> tuple[NDArray[np.bool_], list[int], str]:
    """Which images are held out, how often training shows each, and what they were held out by."""
    held: list[bool] = []
    shown: list[int] = []
    held_out_by = ""
    for source, entries in zip(sources, sets, strict=True):
        chosen, way = (None, "") if any(held) and is_collected(source.path) else choose_validation(entries, rng)
        chosen = np.zeros(len(entries), bool) if chosen is None else chosen
        held, held_out_by = held + chosen.tolist(), held_out_by or way
        shown += (~chosen * repeats(sum(shown), int((~chosen).sum()), _MOST_REPEATS)).tolist()
    return np.array(held), shown, held_out_by
