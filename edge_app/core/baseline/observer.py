"""Reduces sound to the statistics that a baseline is learnt from and compared with.

They are the same at any sample rate and under any model, and hold no speech.
"""

import math
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hw.source import Samples, SoundBlock, pick_channel

Levels = NDArray[np.float32]  # in decibels

PERIOD_S = 0.5
WINDOW_S = 2.0
MIN_RATE_HZ = 4000
_PERIODS = round(WINDOW_S / PERIOD_S)
_TURNS = 10
_FRAMES = 16  # in a period, each overlapping the next by half
_SLICE_FRAMES = 2
_STEADY_RANK = 7  # the lower quartile of a window's slices, which talk and clatter leave alone
_SHORT_FRAMES = 128
_LASTING_FRAMES = 15  # 60 ms: a syllable lasts that long, and a knock does not
_PASSBAND = 0.45  # of the rate
_RANGE = 1e-6  # bands this far below the strongest hold only a codec's or a converter's noise
_LEAST_POWER = 1e-20


def _mel_spaced_hz(lowest_hz: float, step_mel: float, count: int) -> NDArray[np.float64]:
    return (700 + lowest_hz) * 10 ** (step_mel * np.arange(count) / 2595) - 700


_CORNERS_HZ = _mel_spaced_hz(30, 41, 86)
BANDS_HZ = _CORNERS_HZ[1:-1]  # the centres, 28 Hz apart at the bottom and 4 % at the top
BAND_WIDTHS_HZ = ((_CORNERS_HZ[2:] - _CORNERS_HZ[:-2]) / 2).astype(np.float32)
KNOCK_EDGES_HZ = (60, 900, 2200, 4400, 7200, 16_000)


class Observation(NamedTuple):
    """The statistics of the last two seconds. Levels are densities, against full scale in 1 Hz."""

    at_s: float
    steady_db: Levels  # in each band, the sound that is there nearly all the time
    mean_db: Levels  # in each band, all of the sound
    knock_db: Levels  # in a few wide bands, how far brief peaks stand above anything that lasts


class Observations(NamedTuple):
    """Many observations of one sensor in order of time, with a row for each."""

    steady_db: Levels
    mean_db: Levels
    knock_db: Levels
    period_s: float = PERIOD_S  # longer where they were thinned

    @classmethod
    def of(cls, observations: Sequence[Observation], period_s: float = PERIOD_S) -> "Observations":
        """In the bands that all of them have."""
        _, steady_db, mean_db, knock_db = zip(*observations, strict=True)
        return cls(_stacked(steady_db), _stacked(mean_db), _stacked(knock_db), period_s)

    @property
    def size(self) -> int:
        return len(self.steady_db)

    @property
    def heard_s(self) -> float:
        return self.size * self.period_s + WINDOW_S - PERIOD_S

    def rows(self, chosen: NDArray[np.intp]) -> "Observations":
        return Observations(self.steady_db[chosen], self.mean_db[chosen], self.knock_db[chosen], self.period_s)


def _stacked(rows: Sequence[Levels]) -> Levels:
    width = min(map(len, rows))
    return np.array([row[:width] for row in rows])


def band_count(rate_hz: int) -> int:
    """How many of the bands this rate carries."""
    return int(np.count_nonzero(_CORNERS_HZ[2:] <= _PASSBAND * rate_hz))


def total_db(levels_db: Levels) -> float:
    return float(10 * np.log10(10 ** (levels_db / 10) @ BAND_WIDTHS_HZ[: len(levels_db)]))


class _Analysis(NamedTuple):
    hop_samples: int
    taper: Samples
    weights: Samples  # (bins, bands)

    def band_power(self, samples: Samples) -> Samples:
        """(frames, bands)."""
        frames = sliding_window_view(samples, len(self.taper))[:: self.hop_samples]
        spectra = np.fft.rfft(frames * self.taper, norm="ortho")[:, : len(self.weights)]
        return (np.square(spectra.real) + np.square(spectra.imag)).astype(np.float32, copy=False) @ self.weights


def _analysis(rate_hz: int, hop_samples: int, weights: NDArray[np.float64]) -> _Analysis:
    taper = np.hanning(2 * hop_samples + 1)[:-1]
    used_bins = np.flatnonzero(weights.any(axis=1))[-1] + 1
    to_density = 2 / rate_hz * weights[:used_bins] / weights.sum(axis=0)
    return _Analysis(
        hop_samples, (taper / np.sqrt(np.mean(taper**2))).astype(np.float32), to_density.astype(np.float32)
    )


@lru_cache(maxsize=8)
def _analyses(rate_hz: int) -> tuple[_Analysis, _Analysis]:
    """Long frames for the bands, and short ones for knocks."""
    short_hop_samples = int(PERIOD_S * rate_hz / _SHORT_FRAMES)
    hop_samples = short_hop_samples * _SHORT_FRAMES // _FRAMES
    hz = np.fft.rfftfreq(2 * hop_samples, 1 / rate_hz)
    triangles = [np.interp(hz, _CORNERS_HZ[band : band + 3], (0, 1, 0)) for band in range(band_count(rate_hz))]
    short_hz = np.fft.rfftfreq(2 * short_hop_samples, 1 / rate_hz)
    wide = [
        (low_hz < short_hz) & (short_hz <= high_hz)
        for low_hz, high_hz in pairwise(KNOCK_EDGES_HZ)
        if high_hz <= _PASSBAND * rate_hz
    ]
    return (
        _analysis(rate_hz, hop_samples, np.transpose(triangles)),
        _analysis(rate_hz, short_hop_samples, np.transpose(wide).astype(float)),
    )


class _Period(NamedTuple):
    slices: Samples  # (slices, bands), of power
    peak: Samples  # in each wide band
    lasting: Samples


class Observer:
    """Gives an observation twice a second. Sound on both sides of a break is taken as one run."""

    def __init__(self, channel: int | None, turn: int = 0) -> None:
        """Each `turn` starts a little later, so that a device's monitors do not all work in one step."""
        self._channel = channel
        self._skipped_s = turn % _TURNS * PERIOD_S / _TURNS
        self._rate_hz = 0
        self._period_samples = 0
        self._end_s = 0.0
        self._pending: list[Samples] = []
        self._pending_samples = 0
        self._periods: deque[_Period] = deque(maxlen=_PERIODS)

    def push(self, block: SoundBlock) -> None:
        """It only keeps the sound. The work is in `observations`, which can wait until the pins are set."""
        if block.rate_hz < MIN_RATE_HZ:
            return
        if block.rate_hz != self._rate_hz:
            self._rate_hz = block.rate_hz
            self._period_samples = _FRAMES * _analyses(block.rate_hz)[0].hop_samples
            self._pending = []
            self._pending_samples = -round(self._skipped_s * block.rate_hz)
            self._periods.clear()
        self._pending.append(pick_channel(block.samples, self._channel))
        self._pending_samples += len(block.samples)
        self._end_s = block.end_s

    @property
    def is_due(self) -> bool:
        return 0 < self._period_samples <= self._pending_samples

    def observations(self, until_s: float = math.inf) -> list[Observation]:
        """Those that are due, up to this position."""
        observations = []
        while self.is_due:
            at_s = self._end_s - (self._pending_samples - self._period_samples) / self._rate_hz
            if at_s > until_s:
                break
            joined = self._pending[0] if len(self._pending) == 1 else np.concatenate(self._pending)
            samples = joined[-self._pending_samples :]
            self._pending = [samples[self._period_samples :]]
            self._pending_samples -= self._period_samples
            self._periods.append(_period_of(samples[: self._period_samples], *_analyses(self._rate_hz)))
            if len(self._periods) == _PERIODS:
                observations.append(self._observe(at_s))
        return observations

    def _observe(self, at_s: float) -> Observation:
        slices, peaks, lasting = (np.array(each) for each in zip(*self._periods, strict=True))
        slices = slices.reshape(-1, slices.shape[-1])
        steady = np.sort(slices, axis=0)[_STEADY_RANK]
        floor = _RANGE * steady.max() + _LEAST_POWER
        # A knock counts if each second has one.
        repeated_peak = peaks.reshape(2, _PERIODS // 2, -1).max(axis=1).min(axis=0)
        knock_db = _decibels((repeated_peak + floor) / (lasting.max(axis=0) + floor))
        return Observation(at_s, _decibels(steady + floor), _decibels(slices.mean(axis=0) + floor), knock_db)


def _period_of(samples: Samples, long: _Analysis, short: _Analysis) -> _Period:
    centred = samples - samples.mean()
    power = long.band_power(centred)
    slices = (power[:-1] + power[1:])[::_SLICE_FRAMES] / 2
    brief = short.band_power(centred)
    smoothed = (brief[:-2] + brief[1:-1] + brief[2:]) / 3  # over a voice's pitch period
    lasting = sliding_window_view(smoothed, _LASTING_FRAMES, axis=0).min(axis=-1)
    return _Period(slices, smoothed.max(axis=0), lasting.max(axis=0))


def _decibels(power: Samples) -> Levels:
    return 10 * np.log10(power)
