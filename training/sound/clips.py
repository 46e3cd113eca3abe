"""Clips of labelled sound, and the windows that are cut from them."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.silence import SILENCE_RMS
from hw.errors import InputError
from hw.source import Samples
from training.sound.clip_stats import ClipStats, clip_stats
from training.sound.disk import DiskSound, Sound
from training.sound.recordings import Recording
from training.subsampling import spread_over

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clip:
    """An unbroken piece of sound with one label, which is an index into the set's labels."""

    samples: Sound
    label: int
    group: str = ""
    origin: str = ""  # its file
    clip_stats: ClipStats | None = None  # of a recording's span, even if only part of that is left

    @property
    def rms(self) -> float:
        return self.clip_stats.rms if self.clip_stats else float(np.std(self.samples))


def groups_per_label(clips: Sequence[Clip]) -> Counter[int]:
    return Counter(label for label, _ in {(clip.label, clip.group) for clip in clips})


def load_clips(recordings: Sequence[Recording], labels: Sequence[str], audio_spec: AudioSpec) -> list[Clip]:
    """A clip for each labelled span, at the model's rate. The samples stay on disk."""
    clips = []
    too_short = []
    for recording in tqdm(recordings, desc="Reading", unit="file", file=sys.stderr, disable=None):
        audio_spec.check_length(recording.duration_s, recording.path)
        samples = DiskSound.open(recording.path, audio_spec.rate_hz)
        for span in recording.spans:
            part = samples[round(span.start_s * audio_spec.rate_hz) : round(span.end_s * audio_spec.rate_hz)]
            found = clip_stats(part, audio_spec.rate_hz)
            if found.length < audio_spec.window_samples:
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


def place_windows(
    clips: Sequence[Clip], window_samples: int, stride_samples: int, at_most: int
) -> tuple[list[Sound], NDArray[np.int64]]:
    """Windows, still unread, and their labels. A label with more than `at_most` is thinned evenly."""
    windows = []
    truth = []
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
    """The windows of `place_windows`, read into one array, and their labels."""
    windows, truth = place_windows(clips, window_samples, stride_samples, at_most)
    return np.stack(windows), truth
