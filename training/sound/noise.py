"""Synthetic noise of the kinds that any room has, to mix into training sound."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.signal import periodogram

from hw.source import Samples
from training.sound.clips import Clip, cut_windows
from training.sound.synthesis import Signal, from_db, reverberant, shaped_noise, shaped_pulses, tones, unit_rms, wander

_CLIP_S = 1.5
_SPECTRUM_SAMPLES = 64  # short, so that a label's spectrum keeps its outline and loses its tones
_SPECTRUM_WINDOWS = 2000

Colour = Callable[[Signal], Signal]  # amplitude by frequency


class NoiseStyle(NamedTuple):
    """Which synthetic noise suits an application."""

    steady: bool = True  # not where a fault is itself a steady noise over normal work
    level_db: float = 0.0  # against the user's own noise


def synthetic_noise(
    rng: np.random.Generator, rate_hz: int, count: int, noise_style: NoiseStyle, faults: Sequence[Clip] = ()
) -> list[Samples]:
    """Clips of one RMS, so a sparse one is much louder than that while it lasts.

    With `faults`, half are coloured roughly like them: noise that could not be taken for a fault teaches little.
    """
    outlines = _outlines(faults, rate_hz) if faults else []
    kinds = [_knocks, _bursts, _knocks, _bursts, _calls]
    if noise_style.steady:
        kinds = [_steady, _hum, *kinds]
    noises = []
    for index in range(count):
        outline = outlines[rng.integers(len(outlines))] if outlines and index % 2 else _random_outline(rng, rate_hz)
        sound = kinds[index % len(kinds)](rng, round(_CLIP_S * rate_hz), rate_hz, _colour(rng, *outline))
        noises.append((from_db(noise_style.level_db) * unit_rms(sound)).astype(np.float32))
    return noises


def room_noise(
    rng: np.random.Generator, length: int, rate_hz: int, count: int, faults: Sequence[Clip]
) -> list[Samples]:
    """Clips of steady noise at unit RMS."""
    kinds = cycle((_steady, _plain, _patter, _hum, _plain, _mains, _steady, _whines, _patter, _plain))
    colours = _colours(rng, rate_hz, count, faults)
    return [unit_rms(next(kinds)(rng, length, rate_hz, colour)).astype(np.float32) for colour in colours]


def clatter(rng: np.random.Generator, length: int, rate_hz: int, count: int, faults: Sequence[Clip]) -> list[Samples]:
    """Clips of intermittent noise at unit RMS."""
    kinds = cycle((_knocks, _bursts, _clinks, _knocks, _calls, _bursts, _clinks))
    sounds = (next(kinds)(rng, length, rate_hz, colour) for colour in _colours(rng, rate_hz, count, faults))
    return [unit_rms(reverberant(rng, sound, rate_hz)).astype(np.float32) for sound in sounds]


def _colours(rng: np.random.Generator, rate_hz: int, count: int, faults: Sequence[Clip]) -> Iterator[Colour]:
    """Random spectra. Every third is roughly like one of the `faults`, if there are any."""
    outlines = _outlines(faults, rate_hz) if faults else []
    for index in range(count):
        is_alike = bool(outlines) and index % 3 == 0
        outline = outlines[rng.integers(len(outlines))] if is_alike else _random_outline(rng, rate_hz)
        yield _colour(rng, *outline)


def _outlines(clips: Sequence[Clip], rate_hz: int) -> list[tuple[Signal, Signal]]:
    windows, labels = cut_windows(clips, _SPECTRUM_SAMPLES, 16 * _SPECTRUM_SAMPLES, _SPECTRUM_WINDOWS)
    hz, power = periodogram(windows, rate_hz, "hann", detrend=False)
    return [(hz, 10 * np.log10(power[labels == label].mean(axis=0) + 1e-20)) for label in np.unique(labels)]


def _random_outline(rng: np.random.Generator, rate_hz: int) -> tuple[Signal, Signal]:
    """A slope, as most rooms have, or a broad hump anywhere in the band."""
    hz = np.geomspace(40, rate_hz / 2, 40)
    if rng.random() < 0.5:
        return hz, rng.uniform(-7, 2) * np.log2(hz)
    centre_hz = rng.uniform(0, 0.3) * rate_hz
    width_hz = rng.uniform(0.02, 0.15) * rate_hz
    return hz, -10 * np.log10(1 + ((hz - centre_hz) / width_hz) ** 4)


def _colour(rng: np.random.Generator, outline_hz: Signal, outline_db: Signal) -> Colour:
    """The outline with random hills and valleys, and sometimes sharp resonances."""
    grid_hz = np.linspace(0, outline_hz[-1], 1024)
    hills_db = rng.normal(0, rng.uniform(2, 7), rng.integers(6, 30))
    hills_hz = outline_hz[-1] * np.linspace(0, 1, len(hills_db)) ** 1.5
    amplitude = 10 ** ((np.interp(grid_hz, outline_hz, outline_db) + np.interp(grid_hz, hills_hz, hills_db)) / 20)
    for _ in range(rng.integers(4)):
        centre_hz = outline_hz[-1] * rng.uniform(0.1, 0.8) ** 2
        quality = rng.uniform(4, 40)
        amplitude *= 1 + rng.uniform(1, 5) / (1 + (2 * quality * (grid_hz / centre_hz - 1)) ** 2)
    return lambda hz: np.interp(hz, grid_hz, amplitude)


def _steady(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Fans, rain, air lines."""
    swell = np.exp(rng.uniform(0, 0.8) * wander(rng, length, rate_hz, rng.uniform(0.5, 30)))
    return shaped_noise(rng, length, rate_hz, colour) * swell


def _plain(rng: np.random.Generator, length: int, rate_hz: int, _: Colour) -> Signal:
    """Smooth in spectrum, from the hiss of rain to the rumble of ventilation."""
    knee_hz = np.exp(rng.uniform(np.log(30), np.log(rate_hz / 4)))
    rise = max(0.0, rng.uniform(-1.5, 1))
    fall = max(0.0, rng.uniform(-0.3, 2.5))
    return shaped_noise(rng, length, rate_hz, lambda hz: (hz / knee_hz) ** rise / (1 + (hz / knee_hz) ** (rise + fall)))


def _mains(rng: np.random.Generator, length: int, rate_hz: int, _: Colour) -> Signal:
    """From a transformer's hum to the buzz of an open input."""
    mains_hz = rng.choice([50, 60])
    slope = rng.uniform(0.3, 2)
    period = np.arange(rate_hz // 10) / rate_hz  # holds whole cycles of either
    orders = np.arange(1, min(rng.integers(4, 120), rate_hz // 2 // mains_hz))
    heights = orders**-slope * np.where(orders % 2, 1, rng.uniform(0, 1.5)) * np.exp(rng.normal(0, 0.4, len(orders)))
    buzz = heights @ np.sin(2 * np.pi * (np.outer(orders * mains_hz, period) + rng.random((len(orders), 1))))
    return unit_rms(np.resize(buzz, length)) + from_db(rng.uniform(-70, -15)) * rng.standard_normal(length)


def _whines(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Other machines: a few tones over their noise."""
    return tones(rng, length, rate_hz, most=8) + from_db(rng.uniform(-15, 10)) * _plain(rng, length, rate_hz, colour)


def _patter(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Running water, frying, a rattling conveyor."""
    swell = np.exp(rng.uniform(0.3, 1.2) * wander(rng, length, rate_hz, np.exp(rng.uniform(np.log(20), np.log(500)))))
    if rng.random() < 0.5:
        return _plain(rng, length, rate_hz, colour) * swell
    return shaped_noise(rng, length, rate_hz, colour) * swell


def _clinks(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Metal, glass and crockery that ring when struck, and beeps."""
    envelope = _events(rng, length, rate_hz, rng.integers(2, 10), rise_s=(1e-4, 5e-3), fall_s=(0.01, 0.3))
    strike = from_db(rng.uniform(-25, 5)) * shaped_noise(rng, length, rate_hz, colour) * envelope**3
    return tones(rng, length, rate_hz, most=8) * envelope + strike / max(1.0, float(envelope.max())) ** 2


def _hum(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Motors and engines: a drifting train of pulses."""
    pitch_hz = np.exp(rng.uniform(3, 6.2) + rng.uniform(0, 0.15) * wander(rng, length, rate_hz, 3))
    return shaped_pulses(pitch_hz, rate_hz, colour) + rng.uniform(0, 1) * shaped_noise(rng, length, rate_hz, colour)


def _knocks(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Ticks, crackle and dropped tools."""
    envelope = _events(rng, length, rate_hz, rng.integers(2, 20), rise_s=(1e-4, 2e-3), fall_s=(5e-4, 0.06))
    return shaped_noise(rng, length, rate_hz, colour) * envelope


def _bursts(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Coughs, puffs of air, things being dragged."""
    envelope = _events(rng, length, rate_hz, rng.integers(1, 5), rise_s=(2e-3, 0.08), fall_s=(0.02, 0.25))
    return shaped_noise(rng, length, rate_hz, colour) * envelope


def _calls(rng: np.random.Generator, length: int, rate_hz: int, colour: Colour) -> Signal:
    """Speech and other pitched sounds that come and go."""
    envelope = _events(rng, length, rate_hz, rng.integers(2, 7), rise_s=(5e-3, 0.06), fall_s=(0.04, 0.2))
    return _hum(rng, length, rate_hz, colour) * envelope


def _events(
    rng: np.random.Generator,
    length: int,
    rate_hz: int,
    count: int | np.integer,
    rise_s: tuple[float, float],
    fall_s: tuple[float, float],
) -> Signal:
    envelope = np.zeros(length)
    rise, fall = (np.exp(rng.uniform(*np.log(span))) * rate_hz for span in (rise_s, fall_s))
    age = np.arange(length)
    shape = (1 - np.exp(-age / rise)) * np.exp(-age / fall)
    for start in rng.integers(0, length * 9 // 10, count):
        envelope[start:] += rng.uniform(0.3, 1) * shape[: length - start]
    return envelope
