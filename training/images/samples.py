"""Labelled images at the network's scale."""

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

_KEPT_BYTES = 384 << 20


class Truth(NamedTuple):
    """The true boxes of one image."""

    boxes: Boxes  # in pixels
    classes: NDArray[np.int64]
    ignored: NDArray[np.bool_]  # counts neither for nor against a model


class Sample(NamedTuple):
    """An image in memory, with its true boxes."""

    image: Image
    truth: Truth


class StoredSample(NamedTuple):
    """A sample whose image is read when it is needed, so that a large set takes little memory."""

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
    """The samples, and a fingerprint of each. Every image is read once, to check it."""
    read = lru_cache(_KEPT_BYTES // (3 * within[0] * within[1]))(lambda path: fit_into(read_image(path), within))
    samples = []
    fingerprints = []
    for entry in tqdm(entries, desc="Reading", unit="image", file=sys.stderr, disable=None):
        image = read(entry.image)
        samples.append(StoredSample(read, entry.image, truth_of(entry, labels, size_of(image))))
        fingerprints.append(hash(image.tobytes()))
    return samples, fingerprints
