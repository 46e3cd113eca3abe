"""Chooses the images that are held out for validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from training.images.catalogue import Entry

_VALIDATION_SHARE = 0.15
_RUNS = 40  # without groups, a set is cut into this many runs of neighbouring files
_TRIES = 300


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
        held = _balanced(groups, counts, rng)
        if held is not None:
            return held, "groups"
    return _balanced(runs, counts, rng), "runs"


def _balanced(groups: Sequence[str], counts: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.bool_] | None:
    """Whole groups that hold about the same share of every class, and of the empty images."""
    names, group_of = np.unique(groups, return_inverse=True)
    totals = counts.sum(axis=0)
    by_group = np.zeros((len(names), counts.shape[1]))
    np.add.at(by_group, group_of, counts)
    best = None
    least_error = np.inf
    for _ in range(_TRIES):
        chosen = rng.permutation(len(names))[: max(1, rng.binomial(len(names), _VALIDATION_SHARE))]
        held = by_group[chosen].sum(axis=0)
        error = np.square(held[totals > 0] / totals[totals > 0] - _VALIDATION_SHARE).sum()
        if error < least_error and _is_usable(held, totals):
            best = np.isin(group_of, chosen)
            least_error = error
    return best


def _is_usable(held: NDArray[np.float64], totals: NDArray[np.float64]) -> bool:
    """Validation has a box, and training keeps some of every class."""
    return bool(held[:-1].any() and (held < np.maximum(totals, 1))[:-1].all())
