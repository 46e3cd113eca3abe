"""Tube sound: a window is two seconds of prosodic features and cepstra, and a boiler has many sensors."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from edge_app.apps.boiler.cepstra import CEPSTRA, PROSODIC, Description, FrameAnalyser, Values, with_differences
from edge_app.apps.boiler.leaks import LeakJudge
from edge_app.apps.sound.application import MAX_RATE_HZ, AudioSpec, SoundApplication
from edge_app.apps.sound.front_end import SoundFrontEnd
from edge_app.apps.sound.silence import SILENCE_RMS, silence_cause
from edge_app.core.dial import DialLimits
from edge_app.core.interfaces import Window
from edge_app.core.site import Site
from firmware.manifest import Manifest, Record
from hw.source import Samples, SoundBlock

CONTEXT_FRAMES = 2  # the second difference of a window's first frame needs these
STEPS_PER_SPREAD = 24.0  # of int8, which then spans over five standard deviations
_TURNS = 10  # a hop is read in this many blocks, and a device's monitors take turns to decide in them
_BRIDGED_S = 0.5  # sound on both sides of a shorter break still makes one window
_LONGEST_HOP_S = 0.41  # an alarm has to clear within a second

Int8 = NDArray[np.int8]


class FrontEndSettings(Record):
    """The boiler's framing, cepstra and scaling, as a bundle stores them."""

    rate_hz: int = Field(ge=1000, le=MAX_RATE_HZ)
    top_hz: float = Field(gt=0)
    frame_samples: int = Field(ge=16, le=32768)
    step_samples: int = Field(ge=1)
    frames: int = Field(ge=1, le=1000)
    hop_frames: int = Field(ge=1)
    coefficients: int = Field(ge=8, le=256)
    lpc_order: int = Field(ge=2, le=64)
    # Of the training sound: each feature's mean and standard deviation, and the bands' levels in normal work.
    centre: list[float] = []
    spread: list[PositiveFloat] = []
    normal_db: list[float] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> "FrontEndSettings":
        if self.step_samples > self.frame_samples or self.hop_frames > self.frames:
            raise ValueError("frames must touch, and a hop must fit the window")
        least_bins = max(self.coefficients, self.lpc_order) + 2
        if not least_bins * self.rate_hz / self.frame_samples <= self.top_hz <= self.rate_hz / 2:
            raise ValueError("top_hz must be at most half the rate, and span more bins than there are coefficients")
        sizes = (len(self.centre), len(self.spread), len(self.normal_db))
        if any(sizes) and sizes != (self.width, self.width, self.coefficients):
            raise ValueError("centre, spread and normal_db do not match the coefficients")
        return self

    @property
    def width(self) -> int:
        return PROSODIC + 3 * len(CEPSTRA) * self.coefficients


class Boiler(SoundApplication):
    """Finds and names tube leaks from the cepstra of the sound on a boiler's casing."""

    settings: FrontEndSettings
    suppress_limit_s = 900.0
    dial_limits = DialLimits(max_confirm_ms=10_000)
    keeps_sound = True
    is_always_at_work = True
    feature_spread = STEPS_PER_SPREAD

    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = FrontEndSettings.model_validate(settings)
        self.settings = given
        self.audio_spec = AudioSpec(
            given.rate_hz,
            given.top_hz,
            window_samples=(given.frames + CONTEXT_FRAMES - 1) * given.step_samples + given.frame_samples,
            hop_samples=given.hop_frames * given.step_samples,
            blocks_per_hop=_TURNS,
        )
        self.starts_within_s = self.audio_spec.window_s + self.hop_s + 1.0
        self._analyser = FrameAnalyser(
            given.rate_hz, given.frame_samples, given.top_hz, given.coefficients, given.lpc_order
        )
        self._centre = np.array(given.centre or [0.0], np.float32)
        self._gain = STEPS_PER_SPREAD / np.array(given.spread or [1.0], np.float32)

    def coarser(self) -> "Boiler | None":
        hop_frames = 2 * self.settings.hop_frames
        if 2 * self.hop_s > _LONGEST_HOP_S or hop_frames > self.settings.frames:
            return None
        return Boiler(self.settings.model_dump() | {"hop_frames": hop_frames})

    def describe(self, samples: Samples) -> Description:
        """The features of every whole frame of a run of sound."""
        frames = sliding_window_view(samples, self.settings.frame_samples)[:: self.settings.step_samples]
        return self._analyser.describe(frames)

    def quantized(self, values: Values) -> Int8:
        """The model's input for all but the context frames."""
        scaled = (with_differences(values) - self._centre) * self._gain
        return np.rint(scaled).clip(-128, 127).astype(np.int8)

    def features(self, raw: NDArray[Any]) -> Int8:
        return np.stack([self.quantized(self.describe(window).values) for window in raw])

    def front_end(self, site: Site) -> "StreamingFrontEnd":
        return StreamingFrontEnd(self, site)

    def judge(self, manifest: Manifest, site: Site) -> LeakJudge:
        return LeakJudge(manifest, self.hop_s, self.settings.normal_db)


class StreamingFrontEnd(SoundFrontEnd):
    """Describes a hop's frames together when the last of them is whole, and keeps them for the later windows."""

    def __init__(self, application: Boiler, site: Site) -> None:
        self._application = application
        self._settings = application.settings
        super().__init__(application.audio_spec, site.channel)
        self._pending: list[Samples] = []
        self._run_samples = 0
        # Skipping these at the start gives each monitor its own turn within a hop.
        self._skip_samples = site.index % _TURNS * application.audio_spec.hop_samples // _TURNS
        self._last_signal_at_s = -math.inf
        self._silent_s = 0.0
        self._context: Values = np.zeros((0, PROSODIC + len(CEPSTRA) * self._settings.coefficients), np.float32)
        self._rows: Int8 = np.zeros((0, self._settings.width), np.int8)

    def push(self, block: SoundBlock) -> list[Window]:
        samples, restarted = self.stream.push(block)
        if restarted:
            # Nothing is dropped, or a card that overruns in every hop would never give a decision.
            self._run_samples = 0
        self._run_samples += len(samples)
        self._pending.append(samples[self._skip_samples :])
        self._skip_samples = max(0, self._skip_samples - len(samples))
        windows = []
        due_samples = self._samples_due()
        while sum(map(len, self._pending)) >= due_samples:
            pending = self._pending[0] if len(self._pending) == 1 else np.concatenate(self._pending)
            at_s = self.stream.position_s(self._run_samples - len(pending) + due_samples)
            overlap_samples = self._settings.frame_samples - self._settings.step_samples
            self._pending = [pending[due_samples - overlap_samples :]]
            window = self._take(pending[:due_samples], at_s)
            if window:
                windows.append(window)
            due_samples = self._samples_due()
        return windows

    def _samples_due(self) -> int:
        """A hop, or while the window fills, what leaves a whole number of hops to come."""
        settings = self._settings
        missing_frames = settings.frames + CONTEXT_FRAMES - len(self._rows) - len(self._context)
        further_frames = (missing_frames - 1) % settings.hop_frames
        return settings.frame_samples + further_frames * settings.step_samples

    def _take(self, samples: Samples, at_s: float) -> Window | None:
        if at_s - self._last_signal_at_s > _BRIDGED_S + self._application.hop_s:
            self._context = self._context[:0]
            self._rows = self._rows[:0]
        step_samples = self._settings.step_samples
        rms = samples[len(samples) % step_samples :].reshape(-1, step_samples).std(axis=1)
        self.rms = float(rms.mean())
        if rms.min() < SILENCE_RMS:  # silence has a cepstrum too, which the network would put a label on
            self._silent_s += self._application.hop_s
            if self._silent_s > _BRIDGED_S:
                return Window(at_s, None, silence_cause(samples))
            return None
        self._last_signal_at_s = at_s
        self._silent_s = 0.0
        description = self._application.describe(samples)
        values = np.concatenate((self._context, description.values))
        self._context = values[-CONTEXT_FRAMES:]
        if len(values) > CONTEXT_FRAMES:
            new_rows = self._application.quantized(values)
            self._rows = np.concatenate((self._rows, new_rows))[-self._settings.frames :]
        if len(self._rows) < self._settings.frames:
            return None
        return Window(at_s, self._rows, scene=description.bands_db.mean(axis=0))
