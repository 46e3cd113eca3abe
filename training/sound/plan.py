"""The windows that a listening network is taught and validated on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.source import Samples
from training.recipe import Pace
from training.sound.augment import Material, Mixer, surroundings_of
from training.sound.clips import Clip
from training.sound.data import TrainingSet
from training.sound.noise import Invention, synthetic_noise
from training.sound.settings import SoundSettings

_EPOCH_EXAMPLES_PER_NOISE_CLIP = 16
_NOISE_CLIPS = 12, 600  # at least, and at most
_VALIDATION_WINDOWS = 64, 2048


@dataclass(frozen=True)
class Method:
    """What differs between the applications that listen."""

    pace: Pace
    invention: Invention
    refit_below_accuracy: float


@dataclass(frozen=True)
class Course:
    data: TrainingSet[Any]
    settings: SoundSettings
    method: Method
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened
    rng: np.random.Generator

    def teacher(self, clips: Sequence[Clip]) -> Mixer:
        return self._mixer(clips, self.data.training_noise, 1.0)

    def examiner(self, clips: Sequence[Clip]) -> Mixer:
        """With other noise than any teacher has."""
        return self._mixer(clips, self.data.validation_noise, 0.25)

    def draw(self, mixer: Mixer, count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        windows, labels = mixer.windows(count)
        return self.data.application.features(windows), labels

    def exam(self, mixer: Mixer) -> tuple[NDArray[Any], NDArray[np.int64]]:
        return self.draw(mixer, int(np.clip(self.settings.epoch_size // 4, *_VALIDATION_WINDOWS)))

    def _mixer(self, clips: Sequence[Clip], own_noise: Sequence[Samples], noise_share: float) -> Mixer:
        audio_spec, normal, invention = (
            self.data.application.audio_spec,
            self.data.normal_indices,
            self.method.invention,
        )
        count = int(noise_share * np.clip(self.settings.epoch_size // _EPOCH_EXAMPLES_PER_NOISE_CLIP, *_NOISE_CLIPS))
        faults = [clip for clip in clips if clip.label not in normal and invention.steady]
        noises = (synthetic_noise(self.rng, audio_spec.rate_hz, count, invention, faults), own_noise)
        material = Material(clips, normal, noises, self.evidence_s, brief=self.data.brief_indices)
        surroundings = surroundings_of(
            material,
            own_noise,
            audio_spec,
            self.settings,
            self.rng,
            count // 2 + 1,
            invented=self.data.invented,
            faults=faults,
        )
        return Mixer(replace(material, surroundings=surroundings), audio_spec, self.settings, self.rng)
