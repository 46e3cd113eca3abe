"""Labelled sound, and its split into training and validation."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.apps.sound.application import SILENCE_RMS, AudioSpec
from hw.errors import InputError
from hw.source import Samples
from training.sound.clip_stats import ClipStats, clip_stats
from training.sound.disk import DiskSound, Sound
from training.sound.recordings import Recording
from training.subsampling import spread_over

_VALIDATION_SHARE = 0.2
_MIN_TRAINING_SHARE = 0.4
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clip:
    samples: Sound
    label: int
    group: str = ""
    origin: str = ""  # its file
    clip_stats: ClipStats | None = None  # of a recording's span, even if only part of that is left

    @property
    def rms(self) -> float:
        return self.clip_stats.rms if self.clip_stats else float(np.std(self.samples))


@dataclass(frozen=True)
class Split:
    training: list[Clip]
    validation: list[Clip]
    by_time: list[int]  # the labels that had no recording to spare


def groups_per_label(clips: Sequence[Clip]) -> Counter[int]:
    return Counter(label for label, _ in {(clip.label, clip.group) for clip in clips})


def load_clips(recordings: Sequence[Recording], labels: Sequence[str], audio_spec: AudioSpec) -> list[Clip]:
    clips = []
    too_short = []
    for recording in tqdm(recordings, desc="Reading", unit="file", file=sys.stderr, disable=None):
        audio_spec.check_length(recording.duration_s, recording.path)
        samples = DiskSound.open(recording.path, audio_spec.rate_hz)
        for span in recording.spans:
            part = samples[round(span.start_s * audio_spec.rate_hz) : round(span.end_s * audio_spec.rate_hz)]
            if (found := clip_stats(part, audio_spec.rate_hz)).length < audio_spec.window_samples:
                too_short.append(recording.path)
            elif found.rms < SILENCE_RMS:
                raise InputError(
                    f"{recording.path}: silent from {span.start_s:g} to {span.end_s:g} s, which a device takes "
                    "for a dead microphone; record it again or leave it out"
                )
            else:
                label = labels.index(span.label)
                clips.append(Clip(part[: found.length], label, recording.group, str(recording.path), found))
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


def place_windows(
    clips: Sequence[Clip], window_samples: int, stride_samples: int, at_most: int
) -> tuple[list[Sound], NDArray[np.int64]]:
    """Windows, still unread, and their labels. A label with more than `at_most` is thinned evenly."""
    windows, truth = [], []
    for label in sorted({clip.label for clip in clips}):
        sounds = [clip.samples for clip in clips if clip.label == label]
        firsts = np.cumsum([0, *(max(0, (len(each) - window_samples) // stride_samples + 1) for each in sounds)])
        chosen = spread_over(firsts[-1], at_most)
        for place, index in zip(chosen, firsts.searchsorted(chosen, side="right") - 1, strict=True):
            start = int(place - firsts[index]) * stride_samples
            windows.append(sounds[index][start : start + window_samples])
        truth += [label] * len(chosen)
    return windows, np.array(truth, np.int64)


def cut_windows(
    clips: Sequence[Clip], window_samples: int, stride_samples: int, at_most: int
) -> tuple[Samples, NDArray[np.int64]]:
    windows, truth = place_windows(clips, window_samples, stride_samples, at_most)
    return np.stack(windows), truth
