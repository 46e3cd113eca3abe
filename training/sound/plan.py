"""All that is decided about a sound training before TensorFlow loads, and the windows that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.source import Samples
from training.recipe import AlarmTiming
from training.sound.augment import Mixer, surroundings_of
from training.sound.clips import Clip
from training.sound.data import TrainingSet
from training.sound.noise import NoiseStyle, synthetic_noise
from training.sound.sampler import MixSources
from training.sound.settings import SoundSettings

_EPOCH_EXAMPLES_PER_NOISE_CLIP = 16
_MIN_NOISE_CLIPS = 12
_MAX_NOISE_CLIPS = 600
_MIN_VALIDATION_WINDOWS = 64
_MAX_VALIDATION_WINDOWS = 2048


@dataclass(frozen=True)
class TrainingPlan:
    """A prepared set, with the choices that its application's recipe has made for it."""

    application_name: str
    data: TrainingSet[Any]
    settings: SoundSettings
    timing: AlarmTiming
    noise_style: NoiseStyle
    refit_below_accuracy: float
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened
    rng: np.random.Generator

    def training_mixer(self, clips: Sequence[Clip]) -> Mixer:
        return self._mixer(clips, self.data.training_noise, 1.0)

    def validation_mixer(self, clips: Sequence[Clip]) -> Mixer:
        """A mixer whose noise no training mixer has."""
        return self._mixer(clips, self.data.validation_noise, 0.25)

    def draw(self, mixer: Mixer, count: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The features and labels of `count` new windows."""
        windows, labels = mixer.windows(count)
        return self.data.application.features(windows), labels

    def validation_batch(self, mixer: Mixer) -> tuple[NDArray[Any], NDArray[np.int64]]:
        count = np.clip(self.settings.epoch_size // 4, _MIN_VALIDATION_WINDOWS, _MAX_VALIDATION_WINDOWS)
        return self.draw(mixer, int(count))

    def _mixer(self, clips: Sequence[Clip], own_noise: Sequence[Samples], noise_share: float) -> Mixer:
        audio_spec = self.data.application.audio_spec
        normal = self.data.normal_indices
        wanted_clips = self.settings.epoch_size // _EPOCH_EXAMPLES_PER_NOISE_CLIP
        noise_clips = int(noise_share * np.clip(wanted_clips, _MIN_NOISE_CLIPS, _MAX_NOISE_CLIPS))
        faults = [clip for clip in clips if clip.label not in normal and self.noise_style.steady]
        noises = (synthetic_noise(self.rng, audio_spec.rate_hz, noise_clips, self.noise_style, faults), own_noise)
        sources = MixSources(clips, normal, noises, self.evidence_s, brief=self.data.brief_indices)
        surroundings = surroundings_of(
            sources,
            own_noise,
            audio_spec,
            self.settings,
            self.rng,
            noise_clips // 2 + 1,
            invented=self.data.invented,
            faults=faults,
        )
        return Mixer(replace(sources, surroundings=surroundings), audio_spec, self.settings, self.rng)
