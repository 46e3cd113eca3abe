"""From the user's folder to checked, split images and a detector. Needs no TensorFlow, so mistakes show at once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from math import ceil

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.detector import Detector
from hw.errors import InputError
from training.conveyor.front_end import plan_detector
from training.conveyor.settings import Settings
from training.data_warnings import duplicates_across_split, imbalanced, log_remarks, too_few
from training.folders import is_collected, is_simulated
from training.images.catalogue import Entry, find_images
from training.images.samples import Sample, StoredSample, open_samples
from training.images.splitting import choose_validation
from training.labels import FirstSpelling, check_trainable, match_normal
from training.request import TrainingRequest, refuse_sound_options
from training.run import PreparedSet, Source
from training.sources import repeats
from training.subsampling import thinned

_ENOUGH_IMAGES = 30
_MOST_REPEATS = 30
_MOST_VALIDATED = 800


@dataclass(frozen=True)
class TrainingSet(PreparedSet):
    """Checked and split images, with the detector that was planned for them."""

    detector: Detector
    training: list[StoredSample]
    held_out: list[StoredSample]
    validation: list[Sample]  # all that are held out, unless they are very many
    held_out_by: str


def prepare(request: TrainingRequest, settings: Settings, rng: np.random.Generator) -> TrainingSet:
    refuse_sound_options("images", noise=request.noise, unlabelled=request.unlabelled, normal_for=request.normal_for_s)
    sets = [find_images(source.path, "train") for source in request.sources]
    entries = [entry for found in sets for entry in found]
    spelt = FirstSpelling()
    labels = sorted({spelt(mark.label) for entry in entries for mark in entry.marks})
    if all(mark.crowd for entry in entries for mark in entry.marks):
        raise InputError(f"{request.data}: no image has a box; label the lumps that should raise the alarm")
    check_trainable(request.data, labels)
    normal = match_normal(request.data, labels, request.normal_among(labels))
    held, shown, held_out_by = _split(request.sources, sets, rng)
    if not held.any():
        raise InputError(f"{request.data}: too few images with a box to spare one for validation; label more")
    detector = Detector(plan_detector(list(compress(entries, ~held)), settings, rng))
    samples, fingerprints = open_samples(entries, labels, detector.settings.input_px)
    named_fingerprints = [
        (fingerprint, entry.image.name) for fingerprint, entry in zip(fingerprints, entries, strict=True)
    ]
    boxes = Counter(spelt(mark.label) for entry in entries for mark in entry.marks)
    images = Counter(label for entry in entries for label in {spelt(mark.label) for mark in entry.marks})
    remarks = too_few(images, "images", _ENOUGH_IMAGES) + imbalanced(boxes, "boxes")
    remarks = log_remarks(
        remarks + duplicates_across_split(compress(named_fingerprints, ~held), compress(named_fingerprints, held))
    )
    learnt = {fingerprint for fingerprint, _ in compress(named_fingerprints, ~held)}
    held &= [fingerprint not in learnt for fingerprint, _ in named_fingerprints]
    if not any(entry.marks for entry in compress(entries, held)):
        raise InputError(f"{request.data}: every validation image with a box is in training too; remove the copies")
    simulated = any(is_simulated(image) for image in {entry.image.parent: entry.image for entry in entries}.values())
    training = [sample for sample, times in zip(samples, shown, strict=True) for _ in range(times)]
    held_out = list(compress(samples, held))
    return TrainingSet(
        detector,
        training,
        held_out,
        _in_memory(held_out),
        held_out_by,
        labels=labels,
        normal=normal,
        simulated=simulated,
        remarks=remarks,
    )


def _in_memory(held_out: Sequence[StoredSample]) -> list[Sample]:
    """Load the images to validate on, with an equal allowance for each class and for the empty images."""
    by_class = defaultdict(list)
    for index, sample in enumerate(held_out):
        for kind in set(sample.truth.classes.tolist()) or {None}:
            by_class[kind].append(index)
    chosen = {index for each in by_class.values() for index in thinned(each, ceil(_MOST_VALIDATED / len(by_class)))}
    return [held_out[index].loaded() for index in sorted(chosen)]


def _split(
    sources: Sequence[Source], sets: Sequence[Sequence[Entry]], rng: np.random.Generator
) -> tuple[NDArray[np.bool_], list[int], str]:
    """Which images are held out, how often training shows each, and what they were held out by."""
    held: list[bool] = []
    shown: list[int] = []
    held_out_by = ""
    for source, entries in zip(sources, sets, strict=True):
        chosen = None
        if not (any(held) and is_collected(source.path)):  # marked alarms are all learnt, if validation has others
            chosen, method = choose_validation(entries, rng)
            held_out_by = held_out_by or method
        if chosen is None:
            chosen = np.zeros(len(entries), bool)
        held += chosen.tolist()
        shown += (~chosen * repeats(sum(shown), int((~chosen).sum()), _MOST_REPEATS)).tolist()
    return np.array(held), shown, held_out_by
