"""Building blocks of synthetic sound."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import fftconvolve

from hw.source import Samples

Signal = NDArray[np.float64]

_CONVERTER_NOISE_DB = (-101.0, -86.0)  # from that of 16 bits alone


def from_db(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def unit_rms(signal: Signal) -> Signal:
    return signal / (float(signal.std()) or 1.0)


def shaped_noise(rng: np.random.Generator, length: int, rate_hz: int, gain: Callable[[Signal], Signal]) -> Signal:
    """Gaussian noise of unit RMS whose amplitude spectrum follows `gain(hz)`."""
    return unit_rms(filtered(rng.standard_normal(length), rate_hz, gain))


def shaped_pulses(pitch_hz: Signal, rate_hz: int, gain: Callable[[Signal], Signal]) -> Signal:
    """A buzz of unit RMS that follows `pitch_hz`, with harmonics that follow `gain(hz)`."""
    return unit_rms(filtered(np.diff(np.floor(np.cumsum(pitch_hz) / rate_hz), prepend=0), rate_hz, gain))


def tones(rng: np.random.Generator, length: int, rate_hz: int, most: int) -> Signal:
    """Up to `most` steady tones of unrelated pitch, at unit RMS together."""
    cycles_per_sample = rng.uniform(0.04, 0.6, rng.integers(1, most + 1)) ** 2
    phases = 2 * np.pi * (np.outer(cycles_per_sample, np.arange(length)) % 1).astype(np.float32)
    return unit_rms(10 ** rng.uniform(-1, 0, len(phases)) @ np.sin(phases))


def filtered(signal: Signal | Samples, rate_hz: int, gain: Callable[[Signal], Signal]) -> Signal:
    padded = next_fast_len(len(signal), real=True)
    spectrum = rfft(signal - signal.mean(), padded) * gain(rfftfreq(padded, 1 / rate_hz))
    return irfft(spectrum, padded)[: len(signal)]


def reverberant(rng: np.random.Generator, signal: Signal, rate_hz: int) -> Signal:
    """The signal with the echoes of a random room, from close by to across a hall."""
    reverberation_s = rng.uniform(0.1, 0.9)
    age = np.linspace(0, 1, round(reverberation_s * rate_hz))
    echoes = rng.standard_normal(len(age)) * 1000**-age
    echoes *= from_db(rng.uniform(-35, 6)) / np.linalg.norm(echoes)
    echoes[0] = 1
    with_echoes: Signal = fftconvolve(signal.astype(np.float32), echoes.astype(np.float32))[: len(signal)]
    return with_echoes


def converter_noise(rng: np.random.Generator, length: int) -> Samples:
    return rng.standard_normal(length, np.float32) * np.float32(from_db(rng.uniform(*_CONVERTER_NOISE_DB)))


def wander(rng: np.random.Generator, length: int, rate_hz: int, changes_per_s: float) -> Signal:
    """A slow random curve about zero, with a spread of about one."""
    knots = rng.standard_normal(int(length / rate_hz * changes_per_s) + 2)
    return np.interp(np.arange(length) * (changes_per_s / rate_hz), np.arange(len(knots)), knots)
