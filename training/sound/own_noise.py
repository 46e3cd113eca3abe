"""Reads the user's own noise, to mix into training sound."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_app.apps.sound.silence import SILENCE_RMS
from hw.errors import InputError
from hw.sound_file import SUFFIXES
from hw.source import Samples
from training.folders import visible_files
from training.sound.disk import DiskSound, Sound, excerpts

_MOST_OWN_SAMPLES = 64_000_000  # beyond that, pieces from all over it are taken
_OWN_PIECE_S = 5


def as_noise(sounds: Sequence[Sound], rate_hz: int, min_samples: int) -> list[tuple[int, Samples]]:
    """The sounds that are not silent, at unit RMS and repeated up to `min_samples`. Each comes with its index."""
    clips = []
    for index, part in excerpts(sounds, _MOST_OWN_SAMPLES, _OWN_PIECE_S * rate_hz):
        samples = np.asarray(part)
        if len(samples) and samples.std() >= SILENCE_RMS:
            clips.append((index, np.resize(samples / samples.std(), max(len(samples), min_samples))))
    return clips


def load_noise(folder: Path, rate_hz: int, min_samples: int) -> list[Samples]:
    """The user's noise, each clip at unit RMS and repeated if it is shorter than `min_samples`."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    paths = [path for path in visible_files(folder) if path.suffix.lower() in SUFFIXES] if folder.is_dir() else [folder]
    if not paths:
        raise InputError(f"{folder}: holds no sound files to use as noise")
    sounds = [DiskSound.open(path, rate_hz) for path in paths]
    clips = as_noise(sounds, rate_hz, min_samples)
    silent = set(range(len(paths))) - {index for index, _ in clips}
    if silent and sum(map(len, sounds)) <= _MOST_OWN_SAMPLES:  # otherwise they were not all read
        raise InputError(f"{paths[min(silent)]}: is silent, so it is no use as noise; remove it")
    if not clips:
        raise InputError(f"{folder}: is silent nearly throughout, so it is no use as noise; trim it")
    return [clip for _, clip in clips]
