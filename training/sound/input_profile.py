"""Each label's input profile, measured with other gains, microphones and noise too."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.input_stats import BANDS, input_stats_of, stats_samples
from edge_app.core.input_check import InputStats, StatsVector
from firmware.manifest import InputProfile
from hw.source import Samples
from training.input_profile import fit_gaussian, fit_profile
from training.sound.augment import Augmentation, Mixer
from training.sound.clips import cut_windows
from training.sound.data import TrainingSet
from training.sound.noise import NoiseStyle, synthetic_noise
from training.sound.sampler import MixSources

_STATS_PER_LABEL = 500
_NOISE_CLIPS = 60
_LEAST_COLOUR_DB = 2.0
_LEAST_SPREAD_DB = 1.0
_MARGIN = 3.0
_INVENTED_SPECTRA = 4000


def sound_profiles(data: TrainingSet[Any], settings: Augmentation, noise_style: NoiseStyle) -> dict[str, InputProfile]:
    rng = np.random.default_rng(0)
    audio_spec = data.application.audio_spec
    count = len(data.labels)
    length = stats_samples(audio_spec.rate_hz, audio_spec.top_hz)
    steady = settings.model_copy(
        update={
            "splice_share": 0,
            "sudden_share": 0,
            "elsewhere_share": 0,
            "colour_db": max(_LEAST_COLOUR_DB, settings.colour_db),
        }
    )

    def by_label(windows: Samples, labels: NDArray[np.int64]) -> list[list[InputStats]]:
        all_stats = [input_stats_of(window[:, None], audio_spec.rate_hz, audio_spec.top_hz) for window in windows]
        return [[all_stats[at] for at in np.flatnonzero(labels == label)] for label in range(count)]

    sides = []
    for clips, noise in ((data.split.training, data.training_noise), (data.split.validation, data.validation_noise)):
        noises = (synthetic_noise(rng, audio_spec.rate_hz, _NOISE_CLIPS, noise_style), noise)
        sources = MixSources(clips, data.normal_indices, noises, np.zeros((count, count)), brief=data.brief_indices)
        mixer = Mixer(sources, replace(audio_spec, window_samples=length), steady, rng)
        sides.append(by_label(*mixer.windows(_STATS_PER_LABEL * count)))
    recorded = by_label(*cut_windows(data.split.training, length, length, _STATS_PER_LABEL))
    other = fit_gaussian(_any_sound(rng), _LEAST_SPREAD_DB)
    return {
        label: fit_profile(training, held_out, as_recorded, _LEAST_SPREAD_DB, _MARGIN, other)
        for label, training, held_out, as_recorded in zip(data.labels, *sides, recorded, strict=True)
    }


def _any_sound(rng: np.random.Generator) -> StatsVector:
    """Smooth spectra that mostly fall, as those of rooms, weather and engines do.

    Distance alone cannot tell such noise from the machine with a new tool. A better fit to these spectra can.
    """
    along = np.linspace(0, 1, BANDS)
    orders = np.arange(1, BANDS)
    amplitudes_db = rng.normal(0, 10 / orders**1.3, (_INVENTED_SPECTRA, BANDS - 1))
    amplitudes_db[:, 0] += rng.uniform(0, 15, _INVENTED_SPECTRA)
    shapes_db = amplitudes_db @ np.cos(np.pi * np.outer(orders, along))
    levels_db = rng.normal(-45, 20, _INVENTED_SPECTRA)
    return np.column_stack((shapes_db - shapes_db.mean(axis=1, keepdims=True), levels_db)).astype(np.float32)
