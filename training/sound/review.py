"""What is wrong with a set of recordings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from edge_app.sound_check import is_clipping
from hw.source import Samples
from training.review import listed, lopsided, too_few
from training.sound.clips import Clip, groups_per_label

_PEAK_S = 0.02
_PEAKS = 6  # in a landmark
_SHARED = 0.3  # of the shorter recording's landmarks
_LEAST_LANDMARKS = 3
_MOST_COPIES = 20  # a landmark that more recordings have is the machine's own rhythm


def remarks(clips: Sequence[Clip], labels: Sequence[str], rate_hz: int) -> list[str]:
    seconds: Counter[str] = Counter()
    for clip in clips:
        seconds[labels[clip.label]] += len(clip.samples)
    groups = {labels[label]: count for label, count in sorted(groups_per_label(clips).items())}
    found = too_few(groups, "recordings or groups") + lopsided({key: n / rate_hz for key, n in seconds.items()}, "s")
    if clipped := dict.fromkeys(_short(clip.origin) for clip in clips if _clips(clip.samples, rate_hz)):
        found.append(f"Clipping in {listed(clipped)}. Lower the gain and record again, or a model may learn that.")
    return found


def join_duplicates(clips: Sequence[Clip], labels: Sequence[str], rate_hz: int) -> tuple[list[Clip], list[str]]:
    """Recordings that share sound get one group, so that it cannot be in both training and validation."""
    landmarks: dict[tuple[str, str, int], set[bytes]] = defaultdict(set)
    for clip in clips:
        landmarks[clip.origin, clip.group, clip.label] |= _landmarks(clip.samples, rate_hz)
    owners = defaultdict(list)
    for owner, found in landmarks.items():
        for landmark in found:
            owners[landmark].append(owner)
    shared = Counter(pair for each in owners.values() if len(each) <= _MOST_COPIES for pair in combinations(each, 2))
    merged = {clip.group: clip.group for clip in clips}
    copies: dict[str, None] = {}
    contradictions: dict[str, None] = {}
    for (one, other), count in shared.items():
        shorter = min(len(landmarks[one]), len(landmarks[other]))
        if one[0] != other[0] and count >= max(_LEAST_LANDMARKS, _SHARED * shorter):
            pair = f"{_short(one[0])} and {_short(other[0])}"
            if one[2] != other[2]:
                contradictions[f"{pair} ({labels[one[2]]}, {labels[other[2]]})"] = None
            elif one[1] != other[1]:
                copies[pair] = None
            kept, gone = merged[one[1]], merged[other[1]]
            merged = {group: kept if into == gone else into for group, into in merged.items()}
    told = [f"Duplicates: {listed(copies)}. They count as one, to keep them on one side of validation."] * bool(copies)
    told += [f"The same sound has two labels: {listed(contradictions)}. Correct one."] * bool(contradictions)
    return [replace(clip, group=merged[clip.group]) for clip in clips], told


def _landmarks(samples: Samples, rate_hz: int) -> set[bytes]:
    """The distances between successive peaks, which a copy keeps through trimming and a change of gain or depth."""
    peaks = np.flatnonzero(samples == maximum_filter1d(samples, round(2 * _PEAK_S * rate_hz)))
    gaps = np.diff(peaks)
    gaps = gaps[gaps >= _PEAK_S * rate_hz]  # a flat top is one peak
    return {run.tobytes() for run in sliding_window_view(gaps, _PEAKS)} if len(gaps) >= _PEAKS else set()


def _clips(samples: Samples, rate_hz: int) -> bool:
    return any(is_clipping(samples[start : start + rate_hz]) for start in range(0, len(samples), rate_hz))


def _short(origin: str) -> str:
    return str(Path(*Path(origin).parts[-2:]))
