"""Labelled images at the network's scale, and the split of them that validation gets."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.apps.vision.boxes import Boxes
from edge_app.apps.vision.picture import Size, fit_into, size_of
from firmware.labels import label_key
from hw.image_file import read_image
from hw.source import Image
from training.images.catalogue import Entry
from training.labels import check_known
from training.run import stored_arrays

_VALIDATION_SHARE = 0.15
_RUNS = 40  # without groups, a set is cut into this many runs of neighbouring files
_TRIES = 300
_KEPT_BYTES = 384 << 20


class Truth(NamedTuple):
    boxes: Boxes  # in pixels
    classes: NDArray[np.int64]
    ignored: NDArray[np.bool_]  # counts neither for nor against a model


class Sample(NamedTuple):
    image: Image
    truth: Truth


class StoredSample(NamedTuple):
    """Its image stays in its file until it is needed, so that a large set takes no more memory than a usual one."""

    read: Callable[[Path], Image]
    path: Path
    truth: Truth

    @property
    def image(self) -> Image:
        return self.read(self.path)

    def loaded(self) -> Sample:
        return Sample(self.image, self.truth)


def truth_of(entry: Entry, labels: Sequence[str], size: Size) -> Truth:
    known = {label_key(label): index for index, label in enumerate(labels)}
    check_known((mark.label for mark in entry.marks), known, labels, entry.origin)
    shares = np.array([mark.box for mark in entry.marks], np.float32).reshape(-1, 4)
    return Truth(
        shares * np.array(2 * size, np.float32),
        np.array([known[label_key(mark.label)] for mark in entry.marks], np.int64),
        np.array([mark.crowd for mark in entry.marks], bool),
    )


def open_samples(entries: Sequence[Entry], labels: Sequence[str], within: Size) -> tuple[list[StoredSample], list[int]]:
    """Reads each image once, to check it. Gives a fingerprint of each too."""
    read = lru_cache(_KEPT_BYTES // (3 * within[0] * within[1]))(lambda path: fit_into(read_image(path), within))
    samples, fingerprints = [], []
    for entry in tqdm(entries, desc="Reading", unit="image", file=sys.stderr, disable=None):
        image = read(entry.image)
        samples.append(StoredSample(read, entry.image, truth_of(entry, labels, size_of(image))))
        fingerprints.append(hash(image.tobytes()))
    return samples, fingerprints


def choose_validation(entries: Sequence[Entry], rng: np.random.Generator) -> tuple[NDArray[np.bool_] | None, str]:
    """Which entries to hold out, and by what: the set's own `split`, whole `groups`, or `runs` of files."""
    kinds = {label: index for index, label in enumerate(sorted({m.label for e in entries for m in e.marks}))}
    counts = np.zeros((len(entries), len(kinds) + 1))  # the last column counts empty images
    for row, entry in zip(counts, entries, strict=True):
        np.add.at(row, [kinds[mark.label] for mark in entry.marks if not mark.crowd] or [-1], 1)
    given = np.array([entry.split == "val" for entry in entries])
    if _is_usable(counts[given].sum(axis=0), counts.sum(axis=0)):
        return given, "split"
    # Neighbouring frames of a video are near copies, so they stay on one side.
    runs = [f"run {index * _RUNS // len(entries)}" for index in range(len(entries))]
    if any(entry.group for entry in entries):
        groups = [f"group {entry.group}" if entry.group else run for entry, run in zip(entries, runs, strict=True)]
        if (held := _balanced(groups, counts, rng)) is not None:
            return held, "groups"
    return _balanced(runs, counts, rng), "runs"


def _balanced(groups: Sequence[str], counts: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.bool_] | None:
    """Whole groups that hold about the same share of every class, and of the empty images."""
    names, group_of = np.unique(groups, return_inverse=True)
    totals, by_group = counts.sum(axis=0), np.zeros((len(names), counts.shape[1]))
    np.add.at(by_group, group_of, counts)
    best, least_error = None, np.inf
    for _ in range(_TRIES):
        chosen = rng.permutation(len(names))[: max(1, rng.binomial(len(names), _VALIDATION_SHARE))]
        held = by_group[chosen].sum(axis=0)
        error = np.square(held[totals > 0] / totals[totals > 0] - _VALIDATION_SHARE).sum()
        if error < least_error and _is_usable(held, totals):
            best, least_error = np.isin(group_of, chosen), error
    return best


def _is_usable(held: NDArray[np.float64], totals: NDArray[np.float64]) -> bool:
    """Validation has a box, and training keeps some of every class."""
    return bool(held[:-1].any() and (held < np.maximum(totals, 1))[:-1].all())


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
        shapes, ends = stored["shapes"], stored["counts"].cumsum()[:-1]
        pixels = np.split(stored["pixels"], shapes.prod(axis=1).cumsum()[:-1])
        truths = map(Truth, *(np.split(stored[field], ends) for field in Truth._fields))
        return list(map(Sample, map(np.reshape, pixels, shapes), truths))
