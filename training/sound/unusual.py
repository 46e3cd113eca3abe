"""Faults invented from normal sound, for a site that has recorded none.

A network that has learnt to tell normal work from very many departures from it notices most others too. They are
the general ways in which machines change: a new noise, tone or knock, another resonance, or another speed.
"""

from collections.abc import Callable, Sequence

import numpy as np
import soxr
from scipy.ndimage import uniform_filter1d

from edge_app.apps.sound.application import AudioSpec
from training.sound.clips import Clip
from training.sound.synthesis import Signal, filtered, from_db, shaped_noise, shaped_pulses, wander

_BINS = 128
_CLEAR_S = 4.0  # a fault that an alarm rule is fitted on should not change its kind halfway
_LOWEST_SHARE = 0.02  # of the band
_RISE_DB = (5.0, 30.0)  # where the change shows most
_CLEAR_RISE_DB = (14.0, 30.0)
_SPEEDS = (1.15, 1.7)
_CLEAR_SPEEDS = (1.3, 1.7)


def invent(
    normal: Sequence[Clip],
    label: int,
    audio_spec: AudioSpec,
    count: int,
    rng: np.random.Generator,
    only_clear: bool = False,
) -> list[Clip]:
    """`count` clips of synthetic faults. `only_clear` leaves out faint ones, which must not shape an alarm rule."""
    by_label = [[clip for clip in normal if clip.label == each] for each in sorted({clip.label for clip in normal})]
    ends = [np.cumsum([len(clip.samples) for clip in clips]) for clips in by_label]
    length = round(max(1.25 * audio_spec.window_s, _CLEAR_S if only_clear else 0.3) * audio_spec.rate_hz)
    inventor = _Inventor(audio_spec, rng, only_clear)
    invented = []
    for index in range(count):
        kind = index % len(by_label)
        source = by_label[kind][int(ends[kind].searchsorted(rng.integers(ends[kind][-1]), side="right"))]
        start = rng.integers(max(0, len(source.samples) - 2 * length) + 1)
        normal_sound = np.resize(np.asarray(source.samples[start : start + 2 * length]), 2 * length).astype(np.float64)
        invented.append(Clip(inventor.changed(normal_sound, length).astype(np.float32), label, source.group))
    return invented


class _Inventor:
    """Makes random changes to normal sound."""

    def __init__(self, audio_spec: AudioSpec, rng: np.random.Generator, only_clear: bool) -> None:
        self._rate_hz = audio_spec.rate_hz
        self._top_hz = audio_spec.top_hz
        self._rng = rng
        self._rise_db = _CLEAR_RISE_DB if only_clear else _RISE_DB
        self._speeds = _CLEAR_SPEEDS if only_clear else _SPEEDS

    def changed(self, normal: Signal, length: int) -> Signal:
        """The sound with one change. Half of the results keep their loudness, so that it is no clue."""
        kind_draw = self._rng.random()
        sound = normal[:length]
        if kind_draw < 0.1:
            speed = self._rng.uniform(*self._speeds) ** self._rng.choice([-1, 1])
            result: Signal = soxr.resample(normal, speed, 1.0)[:length]
        elif kind_draw < 0.2:
            hump = self._hump()
            gain = from_db(self._draw_rise_db())
            result = filtered(sound, self._rate_hz, lambda hz: 1 + (gain - 1) * hump(hz))
        else:
            if kind_draw < 0.8:
                added = self._noise(len(sound))
            elif kind_draw < 0.94:
                added = self._tones(len(sound))
            else:
                added = self._knocks(len(sound))
            ratio = self._spectrum(added) / (self._spectrum(sound) + 1e-20)
            result = sound + added * from_db(self._draw_rise_db()) / np.sqrt(ratio.max())
        loudest = sound.std() * (1 if self._rng.random() < 0.5 else 4)
        return result * min(1.0, loudest / (result.std() + 1e-12))

    def _draw_rise_db(self) -> float:
        """How far a change stands out, in dB. Faint ones are the hard ones, so there are more of them."""
        return float(np.exp(self._rng.uniform(*np.log(self._rise_db))))

    def _noise(self, length: int) -> Signal:
        changes_per_s = np.exp(self._rng.uniform(np.log(2), np.log(400)))
        swell = np.exp(self._rng.uniform(0, 0.9) ** 2 * wander(self._rng, length, self._rate_hz, changes_per_s))
        return shaped_noise(self._rng, length, self._rate_hz, self._hump()) * swell

    def _tones(self, length: int) -> Signal:
        drift = np.exp(self._rng.uniform(0, 0.1) ** 2 * wander(self._rng, length, self._rate_hz, 10))
        if self._rng.random() < 0.5:
            return shaped_pulses(self._place_hz() / self._rng.integers(1, 12) * drift, self._rate_hz, self._hump())
        turns = np.cumsum(drift) / self._rate_hz
        tones = (np.sin(2 * np.pi * self._place_hz() * turns) for _ in range(self._rng.integers(1, 5)))
        return np.sum([from_db(self._rng.uniform(-12, 0)) * tone for tone in tones], axis=0)

    def _knocks(self, length: int) -> Signal:
        period_s = np.exp(self._rng.uniform(np.log(0.004), np.log(0.04)))
        ringing = np.exp(-(np.arange(length) / self._rate_hz % period_s) / (period_s * self._rng.uniform(0.05, 0.4)))
        return shaped_noise(self._rng, length, self._rate_hz, self._hump()) * ringing

    def _hump(self) -> Callable[[Signal], Signal]:
        """From a sharp resonance to a wide band, with a slope of its own on each side."""
        centre_hz = self._place_hz()
        below, above = np.exp(self._rng.uniform(0, np.log(16 if self._rng.random() < 0.3 else 3), 2))
        return lambda hz: 2 / (((hz + 1) / centre_hz) ** -below + ((hz + 1) / centre_hz) ** above)

    def _place_hz(self) -> float:
        return self._top_hz * self._rng.uniform(_LOWEST_SHARE**0.5, 0.97) ** 2

    def _spectrum(self, sound: Signal) -> Signal:
        length = min(len(sound), round(_BINS * self._rate_hz / self._top_hz))
        frames = sound[len(sound) % length :].reshape(-1, length)
        power = np.square(np.abs(np.fft.rfft(frames * np.hanning(length)))).mean(axis=0)
        return uniform_filter1d(power, 5)[1 : 1 + int(self._top_hz * length / self._rate_hz)]
