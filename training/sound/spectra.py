"""A sound's steady spectrum in a few bands, and a fault made stronger or weaker against normal work."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft

from edge_app.apps.sound.application import AudioSpec
from hw.source import Samples
from training.sound.synthesis import Signal, filtered

_BANDS = 24
_BINS = 8 * _BANDS
_MOST_FRAMES = 80
_GROWTH_DB = (-12.0, 32.0)
_LEAST_EXCESS_DB = 9.0  # a fault is made no fainter than this, or normal work would be taught as one
_GAIN_PERCENTILE = 20
# A band counts as the fault's own where it has this many times the normal power, and more than chance gives it.
_MARGIN = (1.05, 1.4)
_CHANCE_DB = 32.0  # over the root of the bins and frames behind it
_SKIRT_DB_PER_OCTAVE = (4.0, 15.0)


def bands_db(sound: Samples, audio_spec: AudioSpec) -> Signal:
    """The level of each band. It is the median over time, which ignores a click."""
    length, edges = _band_layout(len(sound), audio_spec)
    frames = sound[: len(sound) // length * length].reshape(-1, length)[:_MOST_FRAMES]
    power = np.abs(rfft(frames * np.hanning(length).astype(np.float32))[:, : edges[-1]]) ** 2
    bands = np.add.reduceat(power, edges[:-1], axis=1) / np.diff(edges)
    levels_db: Signal = 10 * np.log10(np.sort(bands, axis=0)[len(bands) // 2] + 1e-14)
    return levels_db


def shape_db(sound: Samples, audio_spec: AudioSpec) -> Signal:
    """The band levels less their mean, which no gain changes."""
    levels_db = bands_db(sound, audio_spec)
    return levels_db - float(levels_db.mean())


def regrown(rng: np.random.Generator, fault: Samples, normal: Samples, audio_spec: AudioSpec) -> Samples:
    """The fault with more, or less, of whatever it adds to the normal sound. A gain alone would raise both."""
    rise_db = bands_db(fault, audio_spec) - bands_db(normal, audio_spec)
    rise_db -= np.percentile(rise_db, _GAIN_PERCENTILE)  # the two may differ in load or gain
    rise_db = np.convolve(np.pad(rise_db, 1, "edge"), (0.25, 0.5, 0.25), "valid")
    growth_db = rng.uniform(np.clip(_LEAST_EXCESS_DB - rise_db.max(), _GROWTH_DB[0], 0), _GROWTH_DB[1])
    length, edges = _band_layout(len(fault), audio_spec)
    centres_hz = (edges[:-1] + edges[1:] - 1) / 2 * audio_spec.rate_hz / length
    chance_db = _CHANCE_DB / np.sqrt(np.diff(edges) * min(_MOST_FRAMES, len(fault) // length))
    own_share = 1 - rng.uniform(*_MARGIN) * 10 ** (-rise_db / 10)
    own_share[rise_db < chance_db] = 0
    own_share = own_share.clip(0)
    if growth_db > 0:  # it then shows in the bands beside those where it could be measured
        octaves = np.abs(np.log2(centres_hz[:, None] / centres_hz))
        own_share = (own_share * 10 ** (-rng.uniform(*_SKIRT_DB_PER_OCTAVE) * octaves / 10)).max(axis=1)
    gains = np.sqrt(1 + (10 ** (growth_db / 10) - 1) * own_share)
    return filtered(fault, audio_spec.rate_hz, lambda hz: np.interp(hz, centres_hz, gains)).astype(np.float32)


@lru_cache
def _band_layout(samples: int, audio_spec: AudioSpec) -> tuple[int, NDArray[np.int64]]:
    """A frame's length, and the bins at which bands start. They widen with frequency."""
    length = min(samples, round(_BINS * audio_spec.rate_hz / audio_spec.top_hz))
    top_bin = max(2, audio_spec.top_hz * length / audio_spec.rate_hz)
    return length, np.unique(np.rint(np.linspace(1, top_bin**0.5, _BANDS + 1) ** 2).astype(np.int64))
