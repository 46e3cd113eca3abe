"""Cutting sound: a window is a few frames side by side, each a step of the network."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from edge_app.apps.sound.application import MAX_RATE_HZ, AudioSpec, SoundApplication
from edge_app.apps.sound.front_end import SoundFrontEnd
from edge_app.apps.sound.silence import SILENCE_RMS, silence_cause
from edge_app.core.interfaces import Features, Window
from edge_app.core.label_judge import LabelJudge
from edge_app.core.site import Site
from firmware.manifest import Manifest, Record
from hw.source import Samples, SoundBlock

# Features stay within +-_FEATURE_LIMIT, so int8 resolves 0.3 dB whatever the calibration data held.
_FEATURE_LIMIT = 3.0
_DB_PER_UNIT = 12.0
_SLICES = 4
_BINS_PER_BAND = 8
_BINS_PER_SLICE_BAND = 4
MIN_BINS = _SLICES * _BINS_PER_SLICE_BAND
_POWER_FLOOR = 1e-13


class FrontEndSettings(Record):
    """The scalpel's framing and features, as a bundle stores them."""

    rate_hz: int = Field(ge=1000, le=MAX_RATE_HZ)
    frame_samples: int = Field(ge=16, le=32768)
    hops_per_frame: int = Field(ge=1, le=16)
    steps: int = Field(ge=1, le=64)
    top_hz: float = Field(gt=0)
    features: Literal["spectrum", "raw"] = "spectrum"
    centre_db: list[float] = []  # the training data's mean of each spectrum feature
    raw_gain: float = 1.0

    @model_validator(mode="after")
    def _is_consistent(self) -> "FrontEndSettings":
        if self.frame_samples % self.hops_per_frame or self.frame_samples % _SLICES:
            raise ValueError(f"hops_per_frame and {_SLICES} must divide frame_samples")
        if not MIN_BINS <= self.bins < self.frame_samples // 2:
            raise ValueError(f"top_hz must be below half the rate, and span at least {MIN_BINS} bins of the frame")
        return self

    @property
    def bins(self) -> int:
        return int(self.top_hz * self.frame_samples / self.rate_hz)


class Scalpel(SoundApplication):
    """Tells the state of a cut from the spectra of its last few frames of sound."""

    settings: FrontEndSettings
    starts_within_s = 1.0

    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = FrontEndSettings.model_validate(settings)
        self.settings = given
        self.audio_spec = AudioSpec(
            given.rate_hz,
            given.top_hz,
            window_samples=given.steps * given.frame_samples,
            hop_samples=given.frame_samples // given.hops_per_frame,
        )
        self._taper = _unit_power(np.hamming(given.frame_samples))
        slice_samples = given.frame_samples // _SLICES
        self._slice_taper = _unit_power(np.sin(np.pi * (np.arange(slice_samples) + 0.5) / slice_samples))
        self._to_bands = _pooling(given.bins, _BINS_PER_BAND)
        self._to_slice_bands = _pooling(given.bins // _SLICES, _BINS_PER_SLICE_BAND)
        self._centre_db = np.array(given.centre_db or [0.0], np.float32)

    def coarser(self) -> "Scalpel | None":
        if self.settings.hops_per_frame % 2:
            return None
        return Scalpel(self.settings.model_dump() | {"hops_per_frame": self.settings.hops_per_frame // 2})

    def spectrum_db(self, frames: Samples) -> Features:
        """Each frame's shape, which no gain changes, and last its level.

        The shape is told three ways. Single bins resolve tones. Bands average out the bins' chance spread.
        Slices show when in the frame the sound came, which tells a click from the start of a fault.
        """
        outer = frames.shape[:-1]
        bins = self.settings.bins
        centred = _centred(frames)
        fine = _power(centred * self._taper, bins)
        slices = _power(centred.reshape(*outer, _SLICES, -1) * self._slice_taper, bins // _SLICES)
        bands = fine @ self._to_bands
        slice_bands = (slices @ self._to_slice_bands).reshape(*outer, -1)
        room_for_level = fine[..., :1]
        # In few calls and in place: on one frame, each call costs more than its arithmetic.
        parts = (fine, bands, slice_bands, room_for_level)
        shape_db = np.concatenate(parts, axis=-1)
        shape_db += _POWER_FLOOR
        np.log10(shape_db, out=shape_db)
        shape_db *= 10
        level_db = np.add.reduce(shape_db[..., :bins], axis=-1, keepdims=True) / bins
        shape_db -= level_db
        shape_db[..., -1:] = level_db
        return shape_db

    def frame_features(self, frames: Samples) -> Features:
        if self.settings.features == "raw":
            scaled = frames * np.float32(self.settings.raw_gain)
        else:
            scaled = (self.spectrum_db(frames) - self._centre_db) / _DB_PER_UNIT
        return np.minimum(np.maximum(scaled, -_FEATURE_LIMIT), _FEATURE_LIMIT)

    def features(self, raw: NDArray[Any]) -> Features:
        return self.frame_features(raw.reshape(len(raw), self.settings.steps, self.settings.frame_samples))

    def front_end(self, site: Site) -> "StreamingFrontEnd":
        return StreamingFrontEnd(self, site.channel)

    def judge(self, manifest: Manifest, site: Site) -> LabelJudge:
        return LabelJudge(manifest, self.hop_s, _advice)


def _advice(label: str) -> str:
    return {
        "too_slow": "The feed is too slow or has stalled. Move the blade on.",
        "too_fast": "The feed is too fast. Slow the blade down.",
    }.get(label, f"The cut sounds like '{label}'. Check the feed and the tool.")


def _unit_power(taper: NDArray[np.float64]) -> Samples:
    return (taper / np.sqrt(np.mean(taper**2))).astype(np.float32)


def _centred(frames: Samples) -> Samples:
    return frames - np.add.reduce(frames, axis=-1, keepdims=True) / frames.shape[-1]


def _power(tapered: Samples, bins: int) -> Features:
    # With the default norm NumPy computes in float64, at a third of the speed. Bin 0 is the converter's offset.
    spectrum = np.fft.rfft(tapered, norm="ortho")
    squares = np.square(spectrum.view(spectrum.real.dtype)[..., 2 : 2 + 2 * bins])
    return squares[..., ::2] + squares[..., 1::2]


def _pooling(bins: int, width: int) -> Samples:
    """The matrix that takes the mean of each `width` neighbouring bins."""
    band_of_bin = np.arange(bins)[:, None] // width
    return (band_of_bin == np.arange(bins // width)).astype(np.float32) / width


class StreamingFrontEnd(SoundFrontEnd):
    """Computes one frame a hop and keeps it for every later window that holds it."""

    def __init__(self, application: Scalpel, channel: int | None) -> None:
        super().__init__(application.audio_spec, channel)
        self._application = application
        settings = application.settings
        self._frames: deque[Features] = deque(maxlen=(settings.steps - 1) * settings.hops_per_frame + 1)
        self._pending: Samples = np.zeros(0, np.float32)
        self._consumed_samples = 0

    def push(self, block: SoundBlock) -> list[Window]:
        samples, restarted = self.stream.push(block)
        if restarted:
            self._frames.clear()
            self._pending = samples[:0]
            self._consumed_samples = 0
        pending = np.concatenate((self._pending, samples))
        settings = self._application.settings
        hop_samples = self._application.audio_spec.hop_samples
        windows = []
        while len(pending) >= settings.frame_samples:
            frame = pending[: settings.frame_samples]
            pending = pending[hop_samples:]
            at_s = self.stream.position_s(self._consumed_samples + settings.frame_samples)
            self._consumed_samples += hop_samples
            centred = _centred(frame)
            self.rms = math.sqrt(centred @ centred / len(frame))
            if self.rms < SILENCE_RMS:
                # Silence has a spectrum too, and the network would put a label on it.
                self._frames.clear()
                windows.append(Window(at_s, None, silence_cause(frame)))
                continue
            self._frames.append(self._application.frame_features(frame))
            if len(self._frames) == self._frames.maxlen:
                steps = list(self._frames)[:: settings.hops_per_frame]
                windows.append(Window(at_s, np.array(steps)))
        self._pending = pending
        return windows
