"""Draws training windows and validation streams from clips, with changes of state, gain and noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edge_app.sound import Hearing
from firmware.manifest import Record
from hw.source import Samples, SoundBlock
from training.recipe import LabelledStream
from training.sound.clips import Clip
from training.sound.synthesis import from_db
from training.streams import CLEAR_WITHIN_S, Span

_STEP_DB = 3.0  # how much the level may jump at a splice, so that a jump alone means nothing
_MAX_FADE_S = 0.004
_DROPOUT_SHARE = 0.02
_MAX_DROPOUT_S = 0.02  # the front end recognizes longer silence by itself
_ONSETS_PER_STREAM = 5


class Augmentation(Record):
    splice_share: float = Field(0.5, ge=0, le=1)
    noise_share: float = Field(0.7, ge=0, le=1)
    min_snr_db: float = Field(6.0, ge=-20, le=30)
    gain_db: float = Field(12.0, ge=0, le=40)


@dataclass(frozen=True)
class Material:
    """What windows and streams are made from."""

    clips: Sequence[Clip]
    noises: Sequence[Sequence[Samples]]  # collections that are drawn from equally often
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened


class Mixer:
    def __init__(self, material: Material, hearing: Hearing, settings: Augmentation, rng: np.random.Generator) -> None:
        self._material, self._hearing, self._settings, self._rng = material, hearing, settings, rng
        self._label_count = len(material.evidence_s)
        self._clips = [
            [clip.samples for clip in material.clips if clip.label == label] for label in range(self._label_count)
        ]
        self._ends = [np.cumsum([len(samples) for samples in clips]) for clips in self._clips]
        self._noises = [collection for collection in material.noises if collection]

    def windows(self, count: int) -> tuple[Samples, NDArray[np.int64]]:
        """Every label is equally likely, however much of it was recorded."""
        labels = self._rng.integers(self._label_count, size=count)
        return np.stack([self._window(int(label)) for label in labels]), labels

    def streams(self, labels: Sequence[str], normal: Sequence[str], onsets: int) -> list[LabelledStream]:
        """Normal work broken by faults. The sound is made as it is read, and can be read once."""
        normals = [labels.index(label) for label in normal]
        faults = [index for index in range(len(labels)) if index not in normals]
        streams = []
        for first in range(0, onsets, _ONSETS_PER_STREAM):
            plan: list[tuple[int, float]] = []
            for onset in range(first, min(onsets, first + _ONSETS_PER_STREAM)):
                fault = faults[onset % len(faults)]
                # Weak evidence is given time to add up.
                fault_s = np.clip(15 * self._material.evidence_s[normals, fault].max(), 0.5, 3.0)
                plan += [(self._rng.choice(normals), CLEAR_WITHIN_S * self._rng.uniform(0.8, 1.4)) for _ in range(2)]
                plan.append((fault, fault_s))
            pieces = [(label, round(seconds * self._hearing.rate_hz)) for label, seconds in plan]
            edges_s = np.cumsum([0, *(length for _, length in pieces)]) / self._hearing.rate_hz
            spans = [Span(edges_s[index], edges_s[index + 1], labels[label]) for index, (label, _) in enumerate(pieces)]
            streams.append(LabelledStream(self._blocks(pieces), spans))
        return streams

    def _blocks(self, pieces: list[tuple[int, int]]) -> Iterator[SoundBlock]:
        gain, position = self._gain(self._settings.gain_db), 0
        for label, length in pieces:
            sound = self._draw(label, length)
            sound = self._with_noise(sound, float(sound.std())) * gain
            yield SoundBlock(sound[:, None], self._hearing.rate_hz, position / self._hearing.rate_hz)
            position += length

    def _window(self, label: int) -> Samples:
        rng, length, rate_hz = self._rng, self._hearing.window_samples, self._hearing.rate_hz
        sound = self._draw(label, length)
        rms = float(sound.std())
        if rng.random() < self._settings.splice_share:
            # The old label may be the same one: then the joint itself is no clue.
            old = int(rng.integers(self._label_count))
            shortest = self._material.evidence_s[old, label] * rate_hz
            if shortest < length / 2:
                # Mostly short, because the first moments of a change decide the reaction time.
                self._splice(sound, old, int(shortest * (length / shortest) ** (rng.random() ** 2)))
        sound = self._with_noise(sound, rms)
        if self._settings.noise_share and rng.random() < _DROPOUT_SHARE:
            sound[-int(rng.uniform(0, _MAX_DROPOUT_S) * rate_hz) - 1 :] = 0  # a pulled plug is no fault of the machine
        return sound * self._gain(self._settings.gain_db)

    def _splice(self, sound: Samples, old: int, new_samples: int) -> None:
        change = len(sound) - new_samples
        fade = min(int(self._rng.uniform(0, _MAX_FADE_S) * self._hearing.rate_hz), new_samples // 2)
        before = self._draw(old, change + fade) * self._gain(_STEP_DB)
        rising = np.arange(fade, dtype=np.float32) / max(fade, 1)
        sound[:change] = before[:change]
        sound[change : change + fade] *= np.sqrt(rising)
        sound[change : change + fade] += before[change:] * np.sqrt(1 - rising)

    def _draw(self, label: int, length: int) -> Samples:
        """A fresh copy of `length` samples: from one clip if it is long enough, else from several."""
        parts = [np.zeros(0, np.float32)]
        while length > 0:
            ends = self._ends[label]
            samples = self._clips[label][int(ends.searchsorted(self._rng.integers(ends[-1]), side="right"))]
            parts.append(self._excerpt(samples, length))
            length -= len(parts[-1])
        return np.concatenate(parts)

    def _with_noise(self, sound: Samples, rms: float) -> Samples:
        if self._rng.random() >= self._settings.noise_share:
            return sound
        collection = self._noises[self._rng.integers(len(self._noises))]
        noise = self._excerpt(collection[int(self._rng.integers(len(collection)))], len(sound))
        snr_db = self._settings.min_snr_db + 24 * self._rng.random() ** 1.5
        return sound + np.resize(noise, len(sound)) * np.float32(rms * from_db(-snr_db))

    def _excerpt(self, samples: Samples, length: int) -> Samples:
        start = self._rng.integers(max(0, len(samples) - length) + 1)
        return samples[start : start + length]

    def _gain(self, range_db: float) -> np.float32:
        return np.float32(from_db(self._rng.uniform(-range_db, range_db)))
