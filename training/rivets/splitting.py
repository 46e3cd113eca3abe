"""Splits scanned rows into training and validation, by plate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hw.errors import InputError
from training.folders import is_collected
from training.run import Source
from training.sources import repeats

_VALIDATION_SHARE = 0.15
_SPLIT_TRIES = 200
_MOST_REPEATS = 10


class GatedRow(NamedTuple):
    """A labelled row whose gate curves are on disk."""

    place: str
    plate: tuple[str, str]  # with its file
    group: str
    labels: list[str]
    fingerprint: int
    spooled: int  # where its curves are


def split_rows(
    sources: Sequence[Source], sets: Sequence[list[GatedRow]], normal: Sequence[str], rng: np.random.Generator
) -> tuple[list[GatedRow], list[GatedRow]]:
    """The rows for training and for validation. A set that can spare no plate, or was collected, is learnt whole."""
    training: list[GatedRow] = []
    validation: list[GatedRow] = []
    for source, rows in zip(sources, sets, strict=True):
        held_out = set() if validation and is_collected(source.path) else _held_out_groups(rows, normal, rng)
        added = [row for row in rows if row.group not in held_out]
        training += added * repeats(len(training), len(added), _MOST_REPEATS)
        validation += [row for row in rows if row.group in held_out]
    if not validation:
        raise InputError(
            f"none of its {len({row.group for row in training})} plates can be spared for validation; "
            "add plates, so that normal rivets and at least one defect are each on several"
        )
    return training, validation


def _held_out_groups(rows: Sequence[GatedRow], normal: Sequence[str], rng: np.random.Generator) -> set[str]:
    """Of many draws, the one that validates the most labels while training keeps them all."""
    labels: dict[str, set[str]] = {}
    for row in rows:
        labels.setdefault(row.group, set()).update(row.labels)
    groups = sorted(labels)
    everything = set().union(*labels.values())
    best: set[str] = set()
    most_labels = 0
    for _ in range(_SPLIT_TRIES):
        count = max(int(rng.integers(1, 3)), round(_VALIDATION_SHARE * len(groups)))
        drawn = [groups[index] for index in rng.permutation(len(groups))]
        held, kept = (set().union(*(labels[group] for group in side)) for side in (drawn[:count], drawn[count:]))
        if kept == everything and len({label in normal for label in held}) == 2 and len(held) > most_labels:
            best = set(drawn[:count])
            most_labels = len(held)
    return best
