"""Labelled sound in memory, and its split into training and validation."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from edge_app.sound import SILENCE_RMS, Hearing
from hw.errors import InputError
from hw.sound_file import read_mono
from hw.source import Samples
from training.sound.recordings import Recording

_VALIDATION_SHARE = 0.2
_MIN_TRAINING_SHARE = 0.4
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clip:
    samples: Samples
    label: int
    group: str = ""
    origin: str = ""  # its file


@dataclass(frozen=True)
class Split:
    training: list[Clip]
    validation: list[Clip]
    by_time: list[int]  # the labels that had no recording to spare


def groups_per_label(clips: Sequence[Clip]) -> Counter[int]:
    return Counter(label for label, _ in {(clip.label, clip.group) for clip in clips})


def read_at_rate(path: Path, rate_hz: int) -> Samples:
    samples, file_rate_hz = read_mono(path)
    return samples if file_rate_hz == rate_hz else soxr.resample(samples, file_rate_hz, rate_hz)


def load_clips(recordings: Sequence[Recording], labels: Sequence[str], hearing: Hearing) -> list[Clip]:
    clips = []
    too_short = []
    for recording in recordings:
        hearing.check_length(recording.duration_s, recording.path)
        samples = read_at_rate(recording.path, hearing.rate_hz)
        for span in recording.spans:
            part = samples[round(span.start_s * hearing.rate_hz) : round(span.end_s * hearing.rate_hz)]
            if len(part) < hearing.window_samples:
                too_short.append(recording.path)
            elif part.std() < SILENCE_RMS:
                raise InputError(
                    f"{recording.path}: silent from {span.start_s:g} to {span.end_s:g} s, which a device takes "
                    "for a dead microphone; record it again or leave it out"
                )
            else:
                clips.append(Clip(part, labels.index(span.label), recording.group, str(recording.path)))
    if too_short:
        log.warning("Left out %d spans shorter than a window, such as one in %s", len(too_short), too_short[0])
    return clips


def split_clips(clips: Sequence[Clip], window_samples: int, rng: np.random.Generator) -> Split:
    """Hold out whole groups. A label with none to spare gives the end of its sound instead, after a gap."""
    by_group: dict[str, Counter[int]] = defaultdict(Counter)
    total: Counter[int] = Counter()
    for clip in clips:
        by_group[clip.group][clip.label] += len(clip.samples)
        total[clip.label] += len(clip.samples)
    held: Counter[int] = Counter()
    held_groups = set()
    groups = list(by_group)
    for index in rng.permutation(len(groups)):
        sizes = by_group[groups[index]].items()
        needed = any(
            not held[label] or held[label] + size / 2 < _VALIDATION_SHARE * total[label] for label, size in sizes
        )
        if needed and all(held[label] + size <= (1 - _MIN_TRAINING_SHARE) * total[label] for label, size in sizes):
            held.update(by_group[groups[index]])
            held_groups.add(groups[index])
    by_time = sorted(label for label in total if not held[label])
    training = [clip for clip in clips if clip.group not in held_groups and clip.label not in by_time]
    validation = [clip for clip in clips if clip.group in held_groups]
    for label in by_time:
        earlier, later = _split_by_time([clip for clip in clips if clip.label == label], window_samples)
        training += earlier
        validation += later
    return Split(training, validation, by_time)


def _split_by_time(clips: list[Clip], window_samples: int) -> tuple[list[Clip], list[Clip]]:
    wanted = max(2 * window_samples, round(_VALIDATION_SHARE * sum(len(clip.samples) for clip in clips)))
    earlier, later = list(clips), []
    while earlier and wanted > 0:
        clip = earlier.pop()
        cut = max(0, len(clip.samples) - max(wanted, window_samples))
        later.append(replace(clip, samples=clip.samples[cut:]))
        wanted -= len(clip.samples) - cut
        if cut >= 2 * window_samples:
            earlier.append(replace(clip, samples=clip.samples[: cut - window_samples]))
    return earlier, later


def cut_windows(
    clips: Sequence[Clip], window_samples: int, stride_samples: int, at_most: int
) -> tuple[Samples, NDArray[np.int64]]:
    """Windows and their labels. A label with more than `at_most` is thinned evenly."""
    chosen: list[tuple[Clip, int]] = []
    for label in sorted({clip.label for clip in clips}):
        places = [
            (clip, start)
            for clip in clips
            if clip.label == label
            for start in range(0, len(clip.samples) - window_samples + 1, stride_samples)
        ]
        chosen += [places[index] for index in np.linspace(0, len(places) - 1, min(at_most, len(places)), dtype=int)]
    windows = np.stack([clip.samples[start : start + window_samples] for clip, start in chosen])
    return windows, np.array([clip.label for clip, _ in chosen], np.int64)
