"""Noise to mix into training sound: synthetic clips of the kinds that any room has, and the user's own."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_app.sound import SILENCE_RMS
from hw.errors import InputError
from hw.sound_file import SUFFIXES
from hw.source import Samples
from training.folders import visible_files
from training.sound.clips import read_at_rate
from training.sound.synthesis import Signal, shaped_noise, shaped_pulses, unit_rms, wander

_CLIP_S = 2.0


def synthetic_noise(rng: np.random.Generator, rate_hz: int, count: int) -> list[Samples]:
    """Clips of unit RMS, so a sparse one is much louder than that while it lasts."""
    kinds = (_steady, _hum, _knocks, _bursts, _knocks, _calls)
    length = round(_CLIP_S * rate_hz)
    return [unit_rms(kinds[index % len(kinds)](rng, length, rate_hz)).astype(np.float32) for index in range(count)]


def load_noise(folder: Path, rate_hz: int, min_samples: int) -> list[Samples]:
    """The user's noise, each clip at unit RMS and repeated if it is shorter than `min_samples`."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    paths = [path for path in visible_files(folder) if path.suffix.lower() in SUFFIXES] if folder.is_dir() else [folder]
    if not paths:
        raise InputError(f"{folder}: holds no sound files to use as noise")
    clips = []
    for path in paths:
        samples = read_at_rate(path, rate_hz)
        if not len(samples) or samples.std() < SILENCE_RMS:
            raise InputError(f"{path}: is silent, so it is no use as noise; remove it")
        clips.append(np.resize(samples / samples.std(), max(len(samples), min_samples)))
    return clips


def _colour(rng: np.random.Generator) -> Callable[[Signal], Signal]:
    """A random spectrum: a slope, smooth hills and valleys, and sometimes sharp resonances."""
    knots_hz = np.geomspace(40, 24_000, 14)
    knots_db = rng.uniform(-6, 2) * np.log2(knots_hz) + rng.normal(0, rng.uniform(1, 7), len(knots_hz))
    knots_db -= rng.choice([0, 6, 12]) * np.log2(rng.uniform(200, 4000) / knots_hz).clip(0)
    peaks = [(np.exp(rng.uniform(5.5, 9.5)), rng.uniform(4, 40), rng.uniform(1, 6)) for _ in range(rng.integers(5))]

    def gain(hz: Signal) -> Signal:
        amplitude: Signal = 10 ** (np.interp(np.log(hz + 1), np.log(knots_hz), knots_db) / 20)
        for centre_hz, quality, height in peaks:
            amplitude *= 1 + height / (1 + (2 * quality * (hz / centre_hz - 1)) ** 2)
        return amplitude

    return gain


def _steady(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """Fans, rain, air lines."""
    swell = np.exp(rng.uniform(0, 0.8) * wander(rng, length, rate_hz, rng.uniform(0.5, 30)))
    return shaped_noise(rng, length, rate_hz, _colour(rng)) * swell


def _hum(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """Motors and engines: a drifting train of pulses."""
    pitch_hz = np.exp(rng.uniform(3, 6.2) + rng.uniform(0, 0.15) * wander(rng, length, rate_hz, 3))
    return shaped_pulses(pitch_hz, rate_hz, _colour(rng)) + rng.uniform(0, 1) * _steady(rng, length, rate_hz)


def _knocks(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """Ticks, crackle and dropped tools."""
    envelope = _events(rng, length, rate_hz, rng.integers(2, 14), rise_s=(1e-4, 2e-3), fall_s=(5e-4, 0.06))
    return shaped_noise(rng, length, rate_hz, _colour(rng)) * envelope


def _bursts(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """Coughs, puffs of air, things being dragged."""
    envelope = _events(rng, length, rate_hz, rng.integers(1, 4), rise_s=(2e-3, 0.08), fall_s=(0.02, 0.25))
    return shaped_noise(rng, length, rate_hz, _colour(rng)) * envelope


def _calls(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """Speech and other pitched sounds that come and go."""
    envelope = _events(rng, length, rate_hz, rng.integers(2, 7), rise_s=(5e-3, 0.06), fall_s=(0.04, 0.2))
    return _hum(rng, length, rate_hz) * envelope


def _events(
    rng: np.random.Generator,
    length: int,
    rate_hz: int,
    count: int | np.integer,
    rise_s: tuple[float, float],
    fall_s: tuple[float, float],
) -> NDArray[np.float64]:
    envelope = np.zeros(length)
    rise, fall = (np.exp(rng.uniform(*np.log(span))) * rate_hz for span in (rise_s, fall_s))
    age = np.arange(length)
    shape = (1 - np.exp(-age / rise)) * np.exp(-age / fall)
    for start in rng.integers(0, length * 9 // 10, count):
        envelope[start:] += rng.uniform(0.3, 1) * shape[: length - start]
    return envelope
