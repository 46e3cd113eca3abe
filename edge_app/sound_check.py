"""Glances at sound: its spectrum's shape and level, and whether it clips or is only hiss."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_app.familiarity import GLANCE_S, Glance, Traits
from hw.source import Samples, pick_channel

BANDS = 24
_FRAME_S = 0.02
_LOWEST_SHARE = 0.01  # of the top frequency
_FULL_SCALE = 0.985  # some converters stop a little short of it
_CLIPPED_SHARE = 0.005
# Below each level, sound is hiss if its bands differ by less than this. A quiet room is nearly flat too.
_HISS_DB = ((-35.0, 1.0), (-65.0, 3.0), (-85.0, np.inf))
_HUM_BANDS = 4  # an open input picks up the mains, and a converter's own noise rises towards 0 Hz


def _traits(samples: Samples, rate_hz: int, top_hz: float) -> Traits:
    """Each band against the mean of all, and last that mean, in decibels. The rate of the input changes neither."""
    taper, starts, widths = _plan(rate_hz, top_hz)
    frames = samples[..., : samples.shape[-1] // len(taper) * len(taper)].reshape(*samples.shape[:-1], -1, len(taper))
    spectrum = np.fft.rfft((frames - frames.mean(axis=-1, keepdims=True)) * taper, norm="ortho")[
        ..., : starts[-1] + widths[-1]
    ]
    bands = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, starts, axis=-1) / widths
    # The median passes over a click. The scale makes white noise as loud as it is within the model's band.
    bands_db = 10 * np.log10(_median(bands) * (2 * top_hz / rate_hz) + 1e-14)
    level_db = bands_db.mean(axis=-1, keepdims=True)
    return np.concatenate((bands_db - level_db, level_db), axis=-1, dtype=np.float32)


def _median(bands: NDArray[np.floating]) -> NDArray[np.floating]:
    """Over the frames. On so few, NumPy's own takes longer than the whole FFT."""
    ranked, count = np.sort(bands, axis=-2), bands.shape[-2]
    return (ranked[..., (count - 1) // 2, :] + ranked[..., count // 2, :]) / 2


@lru_cache(maxsize=16)
def _plan(rate_hz: int, top_hz: float) -> tuple[Samples, NDArray[np.int64], NDArray[np.int64]]:
    """Bands widen with frequency. One that is narrower than a bin takes the next whole bin."""
    length = round(max(_FRAME_S, 2 * BANDS / top_hz) * rate_hz)
    edges = np.rint(np.linspace(_LOWEST_SHARE**0.5, 1, BANDS + 1) ** 2 * top_hz * length / rate_hz).astype(np.int64)
    least = np.arange(1, BANDS + 2)
    edges = np.maximum.accumulate(np.maximum(edges - least, 0)) + least
    taper = np.hanning(length)
    return (taper / np.sqrt(np.mean(taper**2))).astype(np.float32), edges[:-1], np.diff(edges)


def glance_samples(rate_hz: int, top_hz: float) -> int:
    return max(round(GLANCE_S * rate_hz), len(_plan(rate_hz, top_hz)[0]))


def is_clipping(samples: Samples) -> bool:
    return bool(np.count_nonzero(np.abs(samples) >= _FULL_SCALE) > _CLIPPED_SHARE * len(samples))


def glance_at(samples: Samples, rate_hz: int, top_hz: float) -> Glance:
    """At (frames, channels) as the card gave them, since resampling or mixing would hide clipping."""
    traits = _traits(pick_channel(samples, None), rate_hz, top_hz)
    if is_clipping(samples):
        return Glance(traits, "clipping")
    level_db, spread_db = traits[-1], traits[_HUM_BANDS:BANDS].std()
    return Glance(traits, "hiss" if any(level_db < below and spread_db < most for below, most in _HISS_DB) else "")
