"""Statistics for the input check: the spectrum's shape and level, and whether sound clips, loops, hisses or hums."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_app.core.input_check import INPUT_CHECK_PERIOD_S, InputStats, StatsVector
from hw.source import Samples, pick_channel

BANDS = 24
_FRAME_S = 0.02
_LOWEST_SHARE = 0.01  # of the top frequency
_FULL_SCALE = 0.985  # some converters stop a little short of it
_CLIPPED_SHARE = 0.005
# Below each level, sound is hiss if its bands differ by less than this. A quiet room is nearly flat too.
_PLAIN_HISS_DB = ((-35.0, 1.0), (-85.0, np.inf))
_HISS_DB = (*_PLAIN_HISS_DB, (-65.0, 3.0))
HUM_BANDS = 4  # an open input picks up the mains, and a converter's own noise rises towards 0 Hz
_EDGES = np.linspace(_LOWEST_SHARE**0.5, 1, BANDS + 1) ** 2  # as shares of the top frequency
BAND_SHARES = np.diff(_EDGES).astype(np.float32)
LONGEST_LOOP_S = 1.4  # a buffer of 65,536 samples at 48 kHz
_LOOP_SAMPLES = 256  # no real sound repeats this many exactly
_MAINS_HZ = np.outer((50, 60), np.linspace(0.988, 1.012, 25)).ravel()
_HUM_SHARE = 0.7  # of all power, that lies on the harmonics of one mains frequency
_HUM_WEIGHTED_SHARE = 0.9  # the taper leaves pure hum 0.94; a real compressor has had 0.87
# Hum has some power in its first harmonics. A whistle may lie on a harmonic, but has none there.
_LOW_HZ = 400
_LOW_SHARE = 0.01
_WHINE_SHARE = 0.5  # of all power, in one higher tone: a loud whine over a machine's own low sound
_TONE_BINS = 5


def _shape_and_level_db(samples: Samples, rate_hz: int, top_hz: float) -> StatsVector:
    """Each band against the mean of all, and last that mean, in decibels. The rate of the input changes neither."""
    taper, starts, widths = _band_plan(rate_hz, top_hz)
    frame_samples = len(taper)
    whole_samples = samples.shape[-1] // frame_samples * frame_samples
    frames = samples[..., :whole_samples].reshape(*samples.shape[:-1], -1, frame_samples)
    tapered = (frames - frames.mean(axis=-1, keepdims=True)) * taper
    bins = starts[-1] + widths[-1]
    spectrum = np.fft.rfft(tapered, norm="ortho")[..., :bins]
    bands = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, starts, axis=-1) / widths
    # The median passes over a click. The scale makes white noise as loud as it is within the model's band.
    bands_db = 10 * np.log10(_median(bands) * (2 * top_hz / rate_hz) + 1e-14)
    level_db = bands_db.mean(axis=-1, keepdims=True)
    return np.concatenate((bands_db - level_db, level_db), axis=-1, dtype=np.float32)


def _median(bands: NDArray[np.floating]) -> NDArray[np.floating]:
    """The median over the frames. On so few, NumPy's own takes longer than the whole FFT."""
    ranked = np.sort(bands, axis=-2)
    count = bands.shape[-2]
    return (ranked[..., (count - 1) // 2, :] + ranked[..., count // 2, :]) / 2


@lru_cache(maxsize=16)
def _band_plan(rate_hz: int, top_hz: float) -> tuple[Samples, NDArray[np.int64], NDArray[np.int64]]:
    """A taper, and each band's first bin and width. Bands widen with frequency, and each has at least one bin."""
    length = round(max(_FRAME_S, 2 * BANDS / top_hz) * rate_hz)
    edges = np.rint(_EDGES * top_hz * length / rate_hz).astype(np.int64)
    least = np.arange(1, BANDS + 2)
    edges = np.maximum.accumulate(np.maximum(edges - least, 0)) + least
    taper = np.hanning(length)
    return (taper / np.sqrt(np.mean(taper**2))).astype(np.float32), edges[:-1], np.diff(edges)


def stats_samples(rate_hz: int, top_hz: float) -> int:
    """How many samples one input check needs."""
    return max(round(INPUT_CHECK_PERIOD_S * rate_hz), len(_band_plan(rate_hz, top_hz)[0]))


def is_clipping(samples: Samples) -> bool:
    return bool(np.count_nonzero(np.abs(samples) >= _FULL_SCALE) > _CLIPPED_SHARE * len(samples))


def is_looped(samples: Samples) -> bool:
    """Whether the newest of these (frames, channels) have come before, as from a card that repeats a buffer."""
    newest = samples[-_LOOP_SAMPLES:]
    if np.count_nonzero(newest[1:] != newest[:-1]) < _LOOP_SAMPLES // 4:  # clipped or all but silent sound may repeat
        return False
    return newest.tobytes() in samples[:-1].tobytes()


def is_plain_hiss(stats_db: StatsVector) -> bool:
    """Whether it is so flat or so faint that it cannot be a fault on a sensor with little gain."""
    return _is_flat(stats_db, _PLAIN_HISS_DB)


def _is_flat(stats_db: StatsVector, limits_db: Sequence[tuple[float, float]]) -> bool:
    level_db = stats_db[-1]
    spread_db = stats_db[HUM_BANDS:BANDS].std()
    return any(level_db < max_level_db and spread_db < max_spread_db for max_level_db, max_spread_db in limits_db)


def _is_hum(samples: Samples, rate_hz: int, top_hz: float) -> bool:
    """Whether there is little but the harmonics of the mains, and hiss."""
    periods_samples = [round(rate_hz / mains_hz) for mains_hz in (50, 60)]
    centred = samples - samples.mean()
    # The autocorrelation rules most sound out without an FFT.
    if all(centred[lag:] @ centred[:-lag] < _HUM_SHARE / 2 * (centred @ centred) for lag in periods_samples):
        return False
    taper, hz, combs = _hum_plan(len(samples), rate_hz, top_hz)
    power = np.abs(np.fft.rfft(centred * taper)[: len(hz)]) ** 2
    if (combs @ power).max() < _HUM_SHARE * power.sum():
        return False
    if power[hz < _LOW_HZ].sum() < _LOW_SHARE * power.sum():
        return False
    if np.convolve(power * (hz >= _LOW_HZ), np.ones(_TONE_BINS)).max() > _WHINE_SHARE * power.sum():
        return False
    # The same share, with power weighted by its frequency: otherwise a deep hum would hide a machine that is heard well
    # above it. A white floor does not count.
    floor = np.median(power) / np.log(2)
    return bool((combs @ (hz * power)).max() > _HUM_WEIGHTED_SHARE * (hz @ (power - floor)))


@lru_cache(maxsize=16)
def _hum_plan(length: int, rate_hz: int, top_hz: float) -> tuple[Samples, Samples, Samples]:
    """A taper, the bins' frequencies, and for each mains frequency weights that are 1 on its harmonics."""
    hz = np.fft.rfftfreq(length, 1 / rate_hz)
    hz = hz[hz <= top_hz]
    combs = np.cos(2 * np.pi * hz / _MAINS_HZ[:, None])
    return np.hanning(length).astype(np.float32), hz.astype(np.float32), combs.astype(np.float32)


def input_stats_of(samples: Samples, rate_hz: int, top_hz: float) -> InputStats:
    """Takes (frames, channels) as the card gave them, since resampling or mixing would hide clipping."""
    mono = pick_channel(samples, None)
    stats_db = _shape_and_level_db(mono, rate_hz, top_hz)
    if is_clipping(samples):
        return InputStats(stats_db, "clipping")
    if _is_flat(stats_db, _HISS_DB):
        return InputStats(stats_db, "hiss")
    if _is_hum(mono, rate_hz, top_hz):
        return InputStats(stats_db, "hum")
    return InputStats(stats_db, "")
