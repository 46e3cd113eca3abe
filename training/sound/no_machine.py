"""Synthetic sound of a room with talk and clatter, beside a machine that is off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.silence import SILENCE_RMS
from firmware.manifest import NO_MACHINE
from hw.source import Samples, SoundBlock
from training.alarm_scoring import LabelledStream, Span
from training.sound.clips import Clip
from training.sound.noise import clatter, room_noise
from training.sound.spectra import shape_db
from training.sound.synthesis import Signal, converter_noise, from_db, tones
from training.sound.talk import talk

_LEVEL_DB = (-75.0, -10.0)
_LEAST_CLIP_S = 1.5
_TALK_SHARE = 0.3
_CLATTER_SHARE = 0.3  # the rest is the room alone
_MOST_ABOVE_ROOM_DB = 50.0
_WHINE_SHARE = 0.2
_WHINE_DB = 15.0
_OWN_NOISE_SHARE = 0.3
_SECOND_SOURCE_SHARE = 0.35
_BAND_LIMITS_HZ = ((3300, 4000), (7000, 8000), (7000, 8000), (4000, 16_000))  # telephones, 16 kHz sound, codecs
_BAND_LIMITED_SHARE = 0.35
_TOO_LOUD_DB = (8.0, 40.0)
_ATTEMPTS = 20


@dataclass(frozen=True)
class MachineSound:
    """The machine's own sound, which a synthetic room must not resemble."""

    windows: Samples  # of every label
    clearance_db: float  # the least RMS distance of a room's spectrum from each of theirs
    faults: Sequence[Clip] = ()  # some noise is coloured like these
    above_db: float = np.inf  # any sound that is louder than this may be a fault that nobody has recorded


class Surroundings:
    """Makes the sound of the label NO_MACHINE, and loud sounds to lay over the machine."""

    def __init__(
        self,
        rng: np.random.Generator,
        audio_spec: AudioSpec,
        clips: int,
        own_noise: Sequence[Samples],
        machine: MachineSound,
    ) -> None:
        """It makes `clips` of each kind of sound, and mixes and colours those anew for each scene."""
        self._rng = rng
        self._audio_spec = audio_spec
        self._own_noise = own_noise
        self._loudest_db = machine.above_db
        length = round(max(_LEAST_CLIP_S, 1.25 * audio_spec.window_s) * audio_spec.rate_hz)
        rate_hz = audio_spec.rate_hz
        self._talk = [talk(rng, length, rate_hz).astype(np.float32) for _ in range(clips)]
        self._clatter = clatter(rng, length, rate_hz, clips, machine.faults)
        self._rooms = room_noise(rng, length, rate_hz, clips, machine.faults)
        self._clearance_db = machine.clearance_db
        self._machine_samples = machine.windows.shape[1]
        self._machine_shapes_db = np.array([shape_db(window, audio_spec) for window in machine.windows])

    def cover(self, length: int) -> Samples:
        """What may be louder than a machine and not hide it: talk at about unit RMS, or a still louder whine."""
        if self._rng.random() < _WHINE_SHARE:
            whine = tones(self._rng, length, self._audio_spec.rate_hz, most=2)
            return (from_db(self._rng.uniform(0, _WHINE_DB)) * whine).astype(np.float32)
        return self._recoloured(self._excerpt(self._talk, length), self._band_limit_hz())

    def scene(self, length: int) -> Samples:
        """A room at a random level, sometimes with talk or clatter."""
        rng = self._rng
        limit_hz = self._band_limit_hz()
        sound = self._room(length, limit_hz)
        kind = rng.random()
        is_talk = kind < _TALK_SHARE
        if kind < _TALK_SHARE + _CLATTER_SHARE:
            events = self._excerpt(self._talk if is_talk else self._clatter, length)
            if rng.random() < _SECOND_SOURCE_SHARE:
                events += from_db(rng.uniform(-20, 0)) * self._excerpt(self._talk + self._clatter, length)
            room_db = -_MOST_ABOVE_ROOM_DB * rng.random() ** (1 if is_talk else 3)
            sound = from_db(room_db) * sound + self._recoloured(events, limit_hz)
        loudest_db = min(_LEVEL_DB[1], self._loudest_db)
        sound *= from_db(rng.uniform(min(_LEVEL_DB[0], loudest_db - 10), loudest_db))
        if rng.random() < 0.7 or sound.std() < SILENCE_RMS:
            sound += converter_noise(rng, length)
        return sound.clip(-1, 1)

    @property
    def has_ceiling(self) -> bool:
        return bool(np.isfinite(self._loudest_db))

    def too_loud(self, length: int) -> Samples:
        """Steady sound that a scene might have, but well above the ceiling."""
        level_db = self._loudest_db + self._rng.uniform(*_TOO_LOUD_DB)
        return self._room(length, self._band_limit_hz()) * np.float32(from_db(level_db))

    def stream(self, seconds: float) -> LabelledStream:
        sound = self.scene(round(seconds * self._audio_spec.rate_hz))
        rate_hz = self._audio_spec.rate_hz
        return LabelledStream([SoundBlock(sound[:, None], rate_hz, 0.0)], [Span(0.0, seconds, NO_MACHINE)])

    def _room(self, length: int, limit_hz: float) -> Samples:
        """Steady sound at unit RMS. Any that could be the machine at another site is passed over."""
        rng = self._rng
        for _ in range(_ATTEMPTS):
            is_own = len(self._own_noise) > 0 and rng.random() < _OWN_NOISE_SHARE
            sound = self._excerpt(self._own_noise if is_own else self._rooms, max(length, self._machine_samples))
            if rng.random() < _SECOND_SOURCE_SHARE:
                sound += from_db(rng.uniform(-25, 0)) * self._excerpt(self._rooms, len(sound))
            sound = self._recoloured(sound, limit_hz)
            offsets_db = self._machine_shapes_db - shape_db(sound[: self._machine_samples], self._audio_spec)
            if np.square(offsets_db).mean(axis=1).min() > self._clearance_db**2:
                return sound[:length]
        return np.zeros(length, np.float32)

    def _band_limit_hz(self) -> float:
        if self._rng.random() >= _BAND_LIMITED_SHARE:
            return np.inf
        return self._rng.uniform(*_BAND_LIMITS_HZ[self._rng.integers(len(_BAND_LIMITS_HZ))])

    def _recoloured(self, sound: Samples, limit_hz: float) -> Samples:
        """The sound with a random frequency response, at the RMS that it had."""
        rng = self._rng
        padded = next_fast_len(len(sound), real=True)
        hz: Signal = rfftfreq(padded, 1 / self._audio_spec.rate_hz)
        knots_db = rng.normal(0, rng.uniform(0, 6), rng.integers(2, 16))
        knots_hz = self._audio_spec.top_hz * np.linspace(0, 1, len(knots_db)) ** 2
        gains = np.interp(hz, knots_hz, 10 ** (knots_db / 20))
        gains *= ((1 - hz / limit_hz) / rng.uniform(0.01, 0.1)).clip(0, 1) ** 2
        if rng.random() < 0.5:  # air, walls and most microphones take the highest notes
            gains /= 1 + (hz / (rng.uniform(0.3, 0.9) * self._audio_spec.top_hz)) ** rng.integers(2, 8)
        gains *= (hz / rng.uniform(10, 200)).clip(0, 1) ** 2
        coloured: Samples = irfft(rfft(sound, padded) * gains.astype(np.float32), padded)[: len(sound)]
        return coloured * np.float32(sound.std() / (coloured.std() + 1e-12))

    def _excerpt(self, clips: Sequence[Samples], length: int) -> Samples:
        clip = clips[int(self._rng.integers(len(clips)))]
        start = self._rng.integers(max(0, len(clip) - length) + 1)
        return np.resize(clip[start : start + length], length)
