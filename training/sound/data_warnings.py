"""Warnings about a set of recordings: too few, imbalanced, clipped or duplicated."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from training.data_warnings import imbalanced, listed, too_few
from training.sound.clip_stats import Landmarks
from training.sound.clips import Clip, groups_per_label

_LEAST_SHARED = 0.3  # of the shorter recording's landmarks
_LEAST_LANDMARKS = 3
_MOST_LANDMARKS = 2_000_000
_MOST_COPIES = 20  # a landmark that more recordings have is the machine's own rhythm


class _Owner(NamedTuple):
    origin: str
    group: str
    label: int


def remarks(clips: Sequence[Clip], labels: Sequence[str], rate_hz: int) -> list[str]:
    samples: Counter[str] = Counter()
    for clip in clips:
        samples[labels[clip.label]] += len(clip.samples)
    groups = {labels[label]: count for label, count in sorted(groups_per_label(clips).items())}
    seconds = {label: count / rate_hz for label, count in samples.items()}
    found = too_few(groups, "recordings or groups") + imbalanced(seconds, "s")
    clipped = dict.fromkeys(_short(clip.origin) for clip in clips if clip.clip_stats and clip.clip_stats.is_clipping)
    if clipped:
        found.append(f"Clipping in {listed(clipped)}. Lower the gain and record again, or a model may learn that.")
    return found


def join_duplicates(clips: Sequence[Clip], labels: Sequence[str]) -> tuple[list[Clip], list[str]]:
    """Recordings that share sound get one group, so that it cannot be in both training and validation."""
    found: dict[_Owner, list[Landmarks]] = defaultdict(list)
    for clip in clips:
        if clip.clip_stats:
            found[_Owner(clip.origin, clip.group, clip.label)].append(clip.clip_stats.landmarks)
    owners = list(found)
    groups = DisjointSet(clip.group for clip in clips)
    copies: dict[str, None] = {}
    contradictions: dict[str, None] = {}
    # Of very many, the same share of every recording's, chosen by their values so that copies keep the same ones.
    one_in = 1 + sum(len(part) for parts in found.values() for part in parts) // _MOST_LANDMARKS
    joined = map(np.concatenate, found.values())
    for first, second in _sharing([np.unique(each[(each >> 32) % one_in == 0]) for each in joined]):
        one = owners[first]
        other = owners[second]
        if one.origin != other.origin:
            pair = f"{_short(one.origin)} and {_short(other.origin)}"
            if one.label != other.label:
                contradictions[f"{pair} ({labels[one.label]}, {labels[other.label]})"] = None
            elif one.group != other.group:
                copies[pair] = None
            groups.merge(one.group, other.group)
    warnings = []
    if copies:
        warnings.append(f"Duplicates: {listed(copies)}. They count as one, to keep them on one side of validation.")
    if contradictions:
        warnings.append(f"The same sound has two labels: {listed(contradictions)}. Correct one.")
    return [replace(clip, group=groups[clip.group]) for clip in clips], warnings


def _sharing(landmarks: Sequence[Landmarks]) -> list[tuple[int, int]]:
    """The pairs of recordings that have enough landmarks in common to be copies."""
    sizes = np.array([len(each) for each in landmarks], int)
    if not sizes.any():
        return []
    _, columns, owners = np.unique(np.concatenate(landmarks), return_inverse=True, return_counts=True)
    is_distinctive = (owners[columns] > 1) & (owners[columns] <= _MOST_COPIES)
    rows = np.repeat(np.arange(len(sizes)), sizes)[is_distinctive]
    has = sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns[is_distinctive])), (len(sizes), len(owners)))
    shared = sparse.triu(has @ has.T, 1, "coo")
    enough = shared.data >= np.maximum(
        _LEAST_LANDMARKS, _LEAST_SHARED * np.minimum(sizes[shared.row], sizes[shared.col])
    )
    return sorted(zip(shared.row[enough].tolist(), shared.col[enough].tolist(), strict=True))


def _short(origin: str) -> str:
    return str(Path(*Path(origin).parts[-2:]))
