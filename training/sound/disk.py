"""Sound that stays in its file until it is needed, so that a week of it takes no more memory than an hour."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from hw.sound_file import SoundFileSource
from hw.source import Samples, pick_channel
from training.subsampling import thinned

_CHUNK_FRAMES = 1 << 15
_KEPT_CHUNKS = 2048  # 256 MB, which holds a usual set whole
_OPEN_FILES = 32
_SETTLING_S = 0.05  # of the resampler's filter
_reading = threading.Lock()


@dataclass(frozen=True, eq=False)  # so that a file which is opened again is read again
class _File:
    path: Path
    rate_hz: int


@dataclass(frozen=True)
class DiskSound:
    """Part of a file, as the mean of its channels. It is sliced as an array is, and read by `np.asarray`."""

    file: _File
    rate_hz: int
    start: int
    end: int

    @classmethod
    def open(cls, path: Path, rate_hz: int | None = None) -> "DiskSound":
        source = SoundFileSource(path)
        source.close()
        rate_hz = rate_hz or source.rate_hz
        return cls(_File(path, source.rate_hz), rate_hz, 0, source.frames * rate_hz // source.rate_hz)

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, part: slice) -> "DiskSound":
        start, end, _ = part.indices(len(self))
        return DiskSound(self.file, self.rate_hz, self.start + start, self.start + max(start, end))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Samples:
        """Read the samples. They are fewer than `len` only at the end of an MP3, whose header holds an estimate."""
        if self.rate_hz == self.file.rate_hz:
            return _frames(self.file, self.start, self.end)
        common = math.gcd(self.rate_hz, self.file.rate_hz)
        period = self.rate_hz // common
        file_period = self.file.rate_hz // common
        margin = round(_SETTLING_S * self.rate_hz)
        first = max(0, self.start - margin) // period  # where the two rates' samples coincide
        frames = _frames(self.file, first * file_period, (self.end + margin) * file_period // period)
        return soxr.resample(frames, self.file.rate_hz, self.rate_hz)[self.start - first * period :][: len(self)]


Sound = Samples | DiskSound


def pieces(sound: Sound, length: int) -> Iterator[Samples]:
    """Read the sound from start to end, `length` samples at a time."""
    for start in range(0, len(sound), length):
        piece = np.asarray(sound[start : start + length])
        if len(piece):
            yield piece
        if len(piece) < length:
            return


def excerpts(sounds: Sequence[Sound], at_most_samples: int, piece_samples: int) -> list[tuple[int, Sound]]:
    """All of the sounds, or if that is too much, pieces from all over them. Each comes with its sound's index."""
    total = sum(map(len, sounds))
    if total <= at_most_samples:
        return list(enumerate(sounds))
    parts = [
        (index, sound[start:end])
        for index, sound in enumerate(sounds)
        for start, end in pairwise(np.linspace(0, len(sound), max(2, len(sound) // piece_samples + 1), dtype=int))
    ]
    return thinned(parts, max(1, len(parts) * at_most_samples // total))


def _frames(file: _File, start: int, end: int) -> Samples:
    first = start // _CHUNK_FRAMES
    chunks = [_chunk(file, index) for index in range(first, max(start, end - 1) // _CHUNK_FRAMES + 1)]
    chunks[0] = chunks[0][start - first * _CHUNK_FRAMES :]
    return np.concatenate(chunks)[: end - start]


@lru_cache(_KEPT_CHUNKS)
def _chunk(file: _File, index: int) -> Samples:
    with _reading:
        return pick_channel(_opened(file).read_at(index * _CHUNK_FRAMES, _CHUNK_FRAMES), None)


@lru_cache(_OPEN_FILES)
def _opened(file: _File) -> SoundFileSource:
    return SoundFileSource(file.path)
