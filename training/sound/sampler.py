"""Draws random stretches of labelled sound, and adds noise to them. Windows and streams are both made of these."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.silence import SILENCE_RMS
from hw.source import Samples
from training.sound.clips import Clip
from training.sound.disk import Sound
from training.sound.no_machine import Surroundings
from training.sound.synthesis import from_db

_SAME_RECORDING_SHARE = 0.7  # a real change keeps its tool and its microphone
_SNR_RANGE_DB = 20.0
_INTRUSION_S = 0.04
_SWITCHED_ON_SHARE = 0.4
_INTRUSION_DB = (0, 16)  # above the loudest steady noise, in the window's last moments
_INTRUSION_WHOLE_DB = 6.0  # and at most this over the whole window


@dataclass(frozen=True)
class MixSources:
    """What windows and streams are made from."""

    clips: Sequence[Clip]
    normal: Sequence[int]
    noises: Sequence[Sequence[Samples]]  # collections that are drawn from equally often
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened
    surroundings: Surroundings | None = None  # with these, NO_MACHINE is one more label, after the clips' own
    brief: Sequence[int] = ()  # the normal labels that are so only for a while


class Sampler:
    """Picks sound by label and group, with every recorded moment equally likely."""

    def __init__(
        self, sources: MixSources, rate_hz: int, noise_share: float, min_snr_db: float, rng: np.random.Generator
    ) -> None:
        self.sources = sources
        self.rng = rng
        self._rate_hz = rate_hz
        self._noise_share = noise_share
        self._min_snr_db = min_snr_db
        # By label and group, and under None for all of a label's groups.
        self._clips: dict[tuple[int, str | None], list[Clip]] = defaultdict(list)
        for clip in sources.clips:
            self._clips[clip.label, clip.group].append(clip)
            self._clips[clip.label, None].append(clip)
        self._ends = {key: np.cumsum([len(clip.samples) for clip in clips]) for key, clips in self._clips.items()}
        self._rms = {
            key: max(SILENCE_RMS, float(np.median([clip.rms for clip in clips]))) for key, clips in self._clips.items()
        }
        self._noises = [collection for collection in sources.noises if collection]

    def fork(self) -> "Sampler":
        """A sampler that will make the same draws as this one from here on, without affecting it."""
        forked = copy.copy(self)
        forked.rng = copy.deepcopy(self.rng)
        return forked

    def draw(self, label: int, length: int, near: str | None) -> tuple[Samples, str]:
        """A fresh copy of `length` samples, mostly from the group `near` if that has the label, and its group."""
        if (label, near) not in self._ends or self.rng.random() >= _SAME_RECORDING_SHARE:
            near = None
        parts: list[Samples] = []
        while length > 0 or not parts:
            ends = self._ends[label, near]
            clip = self._clips[label, near][int(ends.searchsorted(self.rng.integers(ends[-1]), side="right"))]
            parts.append(self._excerpt(clip.samples, length))
            length -= len(parts[-1])
            near = clip.group
        return np.concatenate(parts), clip.group

    def draw_loudest(self, labels: Sequence[int], length: int, group: str) -> Samples:
        """Sound of the loudest of `labels`, from `group` if that has any of them."""
        in_group = [label for label in labels if (label, group) in self._rms]
        near = group if in_group else None
        label = max(in_group or labels, key=lambda label: self._rms[label, near])
        clips = self._clips[label, near]
        return np.resize(self._excerpt(clips[self.rng.integers(len(clips))].samples, length), length)

    def loudness(self, label: int, group: str) -> float:
        """How much louder this group has the label than is usual."""
        return self._rms[label, group] / self._rms[label, None]

    def gain(self, range_db: float) -> np.float32:
        return np.float32(from_db(self.rng.uniform(-range_db, range_db)))

    def with_noise(self, sound: Samples, rms: float, is_sudden: bool) -> Samples:
        """The sound, with noise added as often as `noise_share` says. Its level is set against `rms`."""
        rng = self.rng
        if rng.random() >= self._noise_share:
            return sound
        collection = self._noises[rng.integers(len(self._noises))]
        clip = collection[int(rng.integers(len(collection)))]
        loudest = rms * from_db(-self._min_snr_db)
        if is_sudden:
            return sound + self._intrusion(clip, len(sound), loudest)
        noise = np.resize(self._excerpt(clip, len(sound)), len(sound))
        return sound + noise * np.float32(loudest * from_db(-_SNR_RANGE_DB * rng.random() ** 2))

    def _intrusion(self, clip: Samples, length: int, steady_rms: float) -> Samples:
        """Noise that is loud just before the window ends, where it could be taken for a change of state."""
        rng = self.rng
        candidates = rng.integers(len(clip), size=64)
        loud = int(candidates[np.abs(clip[candidates]).argmax()])
        since = int(rng.uniform(0, _INTRUSION_S) * self._rate_hz)
        noise = clip.take(np.arange(loud + since - length, loud + since), mode="wrap")
        if rng.random() < _SWITCHED_ON_SHARE:
            noise[: max(0, length - since)] = 0
        # A sneeze is far louder than its clip's mean, but only briefly.
        newest_rms = noise[-round(_INTRUSION_S / 2 * self._rate_hz) :].std()
        excess = max(newest_rms / from_db(rng.uniform(*_INTRUSION_DB)), noise.std() / from_db(_INTRUSION_WHOLE_DB), 0.1)
        return noise * np.float32(steady_rms / excess)

    def _excerpt(self, samples: Sound, length: int) -> Samples:
        start = self.rng.integers(max(0, len(samples) - length) + 1)
        return np.asarray(samples[start : start + length])
