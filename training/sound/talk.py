"""Synthetic talk: a voice and a breath, through filters that move from one speech sound to the next."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import istft, stft

from training.sound.synthesis import Signal, from_db, reverberant, unit_rms, wander

_FRAME_S = 0.016
_FORMANTS_HZ = ((250, 800, 2200, 3200, 4200, 5400, 6600), (850, 2300, 3000, 3900, 5000, 6300, 7800))  # from, to
_OFF_DB = -80.0


class _Phone(NamedTuple):
    """A speech sound. Each field is a range to draw from, and levels are against a stressed vowel."""

    seconds: tuple[float, float]
    voice_db: tuple[float, float] = (_OFF_DB, _OFF_DB)
    muffling_db: tuple[float, float] = (0, 4)  # per octave, of the voice
    friction_db: tuple[float, float] = (_OFF_DB, _OFF_DB)
    friction_hz: tuple[float, float] = (1000, 4000)
    friction_octaves: tuple[float, float] = (0.8, 2)  # its half width


_VOWEL = _Phone((0.05, 0.25), voice_db=(-10, 0))
_PAUSE = _Phone((0.03, 0.4))
_CLOSURE = _Phone((0.02, 0.07), voice_db=(-70, -20), muffling_db=(10, 16))
_BURST = _Phone((0.008, 0.05), friction_db=(-22, -2), friction_hz=(800, 6000), friction_octaves=(0.4, 2))
_S = _Phone((0.06, 0.22), friction_db=(-18, 4), friction_hz=(4500, 9500), friction_octaves=(0.15, 0.8))
_SH = _Phone((0.06, 0.2), friction_db=(-15, 4), friction_hz=(2400, 5500), friction_octaves=(0.3, 1.1))
_Z = _S._replace(seconds=(0.05, 0.12), voice_db=(-20, -8), muffling_db=(6, 12))
_F = _Phone((0.05, 0.14), friction_db=(-32, -14), friction_hz=(1200, 8000))
_NASAL = _Phone((0.04, 0.12), voice_db=(-14, -4), muffling_db=(5, 12))
_CONSONANTS = ((_S,), (_S,), (_SH,), (_Z,), (_F,), (_NASAL,), (_NASAL,), (_CLOSURE, _BURST), (_CLOSURE, _BURST, _SH))


def talk(rng: np.random.Generator, length: int, rate_hz: int) -> Signal:
    """One speaker in one room, at unit RMS."""
    frame = 2 * round(_FRAME_S * rate_hz / 2)
    pitch_hz = np.exp(rng.uniform(np.log(80), np.log(300)) + rng.uniform(0.03, 0.2) * wander(rng, length, rate_hz, 5))
    pulses = np.diff(np.floor(np.cumsum(pitch_hz) / rate_hz), prepend=0)
    breath = rng.standard_normal(length)
    voice = unit_rms(pulses - pulses.mean()) + from_db(rng.uniform(-25, -5)) * breath
    hz, times_s, (voiced, unvoiced) = stft(np.array([voice, breath], np.float32), rate_hz, nperseg=frame)
    voice_gains, friction_gains = _gains(rng, hz + 1, times_s)
    _, spoken = istft(voiced * voice_gains.T + unvoiced * friction_gains.T, rate_hz, nperseg=frame)
    return unit_rms(reverberant(rng, spoken[:length], rate_hz))


def _gains(rng: np.random.Generator, hz: Signal, times_s: Signal) -> tuple[Signal, Signal]:
    """The filters of the voice and of the friction, each as (frames, bins)."""
    phones, ends_s = _utterance(rng, times_s[-1])
    size = rng.uniform(0.9, 1.25)  # a shorter throat has higher formants
    slope_db = rng.uniform(4, 12)
    drawn = [_spectra_db(rng, phone, hz / size, slope_db) for phone in phones]
    frames_db = np.array(drawn, np.float32)[ends_s.searchsorted(times_s)]
    gains = 10 ** (uniform_filter1d(frames_db, rng.integers(1, 5), axis=0) / 20)
    gains *= np.exp(0.3 * wander(rng, len(times_s), len(times_s), 25 * times_s[-1]))[:, None, None]
    return gains[:, 0], gains[:, 1]


def _utterance(rng: np.random.Generator, seconds: float) -> tuple[list[_Phone], Signal]:
    """Syllables and pauses, and when each phone ends."""
    tempo = rng.uniform(0.7, 1.3)
    phones: list[_Phone] = []
    ends_s = [0.0]
    while ends_s[-1] <= seconds:
        syllable = [*_CONSONANTS[rng.integers(len(_CONSONANTS))], _VOWEL]
        if rng.random() < 0.4:
            syllable += _CONSONANTS[rng.integers(len(_CONSONANTS))]
        if rng.random() < 0.2:
            syllable.append(_PAUSE)
        for phone in syllable:
            phones.append(phone)
            ends_s.append(ends_s[-1] + tempo * rng.uniform(*phone.seconds))
    return phones, np.array(ends_s[1:])


def _spectra_db(rng: np.random.Generator, phone: _Phone, hz: Signal, slope_db: float) -> tuple[Signal, Signal]:
    formants_hz = rng.uniform(*_FORMANTS_HZ)[:, None]
    widths_hz = rng.uniform(0.6, 1.6, formants_hz.shape) * (50 + 0.03 * formants_hz)
    heights = 10 ** rng.normal(0, 0.5, formants_hz.shape)
    resonances = (heights / (1 + ((hz - formants_hz) / widths_hz) ** 2)).sum(axis=0)
    chest = rng.uniform(0, 1) / (1 + (hz / 300) ** 4)
    octaves_up = np.log2(1 + hz / 600)
    voice_db = 10 * np.log10(resonances + chest) - (slope_db + rng.uniform(*phone.muffling_db)) * octaves_up

    offset = np.log2(hz / rng.uniform(*phone.friction_hz)) / rng.uniform(*phone.friction_octaves)
    friction_db = 10 * np.log10(1 / (1 + offset**4) + from_db(rng.uniform(-80, -40)))
    friction_db += rng.uniform(0, 5) * np.log10(resonances / resonances.max()).clip(-1.5)
    return _at_level(voice_db, rng.uniform(*phone.voice_db)), _at_level(friction_db, rng.uniform(*phone.friction_db))


def _at_level(spectrum_db: Signal, level_db: float) -> Signal:
    levelled: Signal = spectrum_db + level_db - 10 * np.log10(np.mean(10 ** (spectrum_db / 10)))
    return levelled
