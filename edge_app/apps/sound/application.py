"""What the applications that listen share: their sources, and one channel at the model's rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_app.apps.sound.clip import BEFORE_S, SoundClip
from edge_app.apps.sound.input_stats import LONGEST_LOOP_S, input_stats_of, is_looped, stats_samples
from edge_app.apps.sound.presence import SoundPresence
from edge_app.apps.sound.recent_sound import RecentSound
from edge_app.apps.sound.resample import PASSBAND, Resampler
from edge_app.apps.sound.view import SoundView
from edge_app.core.events import Evidence
from edge_app.core.input_check import InputStats
from edge_app.core.interfaces import Application, FoundRecording, FrontEnd, Window
from edge_app.core.site import Site
from firmware.manifest import Manifest, Record
from hw.alsa import AlsaSource
from hw.errors import InputError
from hw.paced import PacedSource
from hw.sound_array import SoundArraySource
from hw.sound_file import SUFFIXES, SoundFileSource
from hw.source import Samples, SoundBlock, Source, full_scale_db, pick_channel
from hw.source_url import SourceUrl

MAX_RATE_HZ = 768_000
SILENCE_RMS = 10 ** (-90 / 20)  # about one step of 16-bit sound
_STUCK_OFFSET = 0.001
_VIEWED_S = 0.3
_QUICK_BLOCK_S = 0.25


def silence_cause(samples: Samples) -> str:
    return "stuck" if abs(float(samples.mean())) > _STUCK_OFFSET else "silence"


@dataclass(frozen=True)
class AudioSpec:
    """What a model needs of its sound."""

    rate_hz: int
    top_hz: float
    window_samples: int
    hop_samples: int
    blocks_per_hop: int = 1  # from a live source

    @property
    def window_s(self) -> float:
        return self.window_samples / self.rate_hz

    @property
    def hop_s(self) -> float:
        return self.hop_samples / self.rate_hz

    @property
    def block_s(self) -> float:
        return self.hop_s / self.blocks_per_hop

    def check_rate(self, rate_hz: int, name: object) -> None:
        needed_hz = min(self.rate_hz, math.ceil(self.top_hz / PASSBAND))
        if rate_hz < needed_hz:
            raise InputError(
                f"{name}: a rate of {rate_hz} Hz is too low, since the model listens up to "
                f"{self.top_hz:.0f} Hz; record at {needed_hz} Hz or more"
            )
        if rate_hz > MAX_RATE_HZ:
            raise InputError(f"{name}: a rate of {rate_hz} Hz is above the limit of {MAX_RATE_HZ} Hz")

    def check_length(self, duration_s: float, name: object) -> None:
        if duration_s < self.window_s:
            raise InputError(
                f"{name}: too short at {duration_s:.3f} s, since the model listens to "
                f"{self.window_s:.3f} s at a time; record for longer"
            )


class SoundApplication(Application):
    """All of a listening application but its features and its judge."""

    settings: Record
    audio_spec: AudioSpec
    feature_spread = 1.0  # about their standard deviation

    @property
    def hop_s(self) -> float:
        return self.audio_spec.hop_s

    def presence(self, manifest: Manifest, front_end: FrontEnd) -> SoundPresence:
        return SoundPresence(manifest, self.audio_spec.window_s, self.is_always_at_work)

    def as_blocks(self, raw: Samples) -> list[SoundBlock]:
        hop_samples = self.audio_spec.hop_samples
        hops = raw.ravel()[: raw.size - raw.size % hop_samples].reshape(-1, hop_samples, 1)
        return [SoundBlock(hop, self.audio_spec.rate_hz, index * self.hop_s) for index, hop in enumerate(hops)]

    def open_recording(self, path: Path, site: Site) -> Source[SoundBlock]:
        return self._open_file(path, site, self._replay_block_s)

    def open_array(self, values: Any, rate_hz: float | None) -> Source[SoundBlock]:
        source = SoundArraySource(values, rate_hz, self._replay_block_s)
        self.audio_spec.check_rate(source.rate_hz, "the samples")
        self.audio_spec.check_length(source.duration_s, "the samples")
        return source

    def find_recordings(self, folder: Path, files: Sequence[Path], site: Site) -> list[FoundRecording]:
        return [self.recording_at(path, site) for path in files if path.suffix.lower() in SUFFIXES]

    @property
    def _replay_block_s(self) -> float:
        # Monitors that take turns within a hop need a live source's blocks, to decide in the same order.
        return self.audio_spec.block_s if self.audio_spec.blocks_per_hop > 1 else _QUICK_BLOCK_S

    def open_source(self, url: SourceUrl, site: Site, start_s: float) -> Source[SoundBlock]:
        audio_spec = self.audio_spec
        if url.file:
            return PacedSource(self._open_file(url.file, site, audio_spec.block_s))
        if url.kind != "alsa":
            raise InputError(f"{url}: this model listens to sound, so its source is alsa:NAME or file:PATH")
        card = AlsaSource(url.place, audio_spec.rate_hz, audio_spec.block_s, (site.channel or 0) + 1, start_s)
        try:
            audio_spec.check_rate(card.rate_hz, url)
        except InputError:
            card.close()
            raise
        return card

    def _open_file(self, path: Path, site: Site, block_s: float) -> SoundFileSource:
        source = SoundFileSource(path, block_s)
        try:
            self.audio_spec.check_length(source.duration_s, path)
            self.audio_spec.check_rate(source.rate_hz, path)
            if (site.channel or 0) >= source.channels:
                raise InputError(f"{path}: has {source.channels} channels, so `channel` must be below that")
        except InputError:
            source.close()
            raise
        return source


class MonoStream:
    """Turns blocks into one unbroken run of samples at the model's rate, and says when a new run begins."""

    def __init__(self, audio_spec: AudioSpec, channel: int | None) -> None:
        self._audio_spec = audio_spec
        self._channel = channel
        self._input_rate_hz = 0
        self._resampler: Resampler | None = None
        self._origin_s = 0.0
        self.recent_sound = RecentSound(channel)

    def push(self, block: SoundBlock) -> tuple[Samples, bool]:
        if not isinstance(block, SoundBlock):
            raise InputError("this model listens to sound, and the monitor's source gives none")
        restarted = block.after_gap or block.rate_hz != self._input_rate_hz
        if restarted:
            self._audio_spec.check_rate(block.rate_hz, "the source")
            if (self._channel or 0) >= (channels := block.samples.shape[1]):
                raise InputError(f"the source has {channels} channels, so `channel` must be below that")
            self._input_rate_hz = block.rate_hz
            same_rate = block.rate_hz == self._audio_spec.rate_hz
            self._resampler = None if same_rate else Resampler(block.rate_hz, self._audio_spec.rate_hz)
            self._origin_s = block.start_s + (self._resampler.lookahead_s if self._resampler else 0.0)
        self.recent_sound.push(block)
        mono = pick_channel(block.samples, self._channel)
        return (self._resampler.push(mono) if self._resampler else mono), restarted

    def position_s(self, run_samples: int) -> float:
        """How far the input had come when the run was this long."""
        return self._origin_s + run_samples / self._audio_spec.rate_hz


class SoundFrontEnd(FrontEnd):
    """All of a listening front end but its features."""

    def __init__(self, audio_spec: AudioSpec, channel: int | None) -> None:
        self.stream = MonoStream(audio_spec, channel)  # a subclass's `push` gives it every block
        self.rms = 0.0  # of the newest sound; a subclass's `push` keeps it up to date
        self._top_hz = audio_spec.top_hz
        self._viewed_until_s = 0.0

    @property
    def level_db(self) -> float:
        return full_scale_db(self.rms)

    def input_stats(self, window: Window) -> InputStats | None:
        recent_sound = self.stream.recent_sound
        length = stats_samples(recent_sound.rate_hz, self._top_hz)
        samples = recent_sound.before(window.at_s, max(length, round(LONGEST_LOOP_S * recent_sound.rate_hz)))
        if len(samples) < length:
            return None
        input_stats = input_stats_of(samples[-length:], recent_sound.rate_hz, self._top_hz)
        return input_stats._replace(flaw="looped") if is_looped(samples) else input_stats

    def view(self) -> SoundView | None:
        recent_sound = self.stream.recent_sound
        fresh_s, self._viewed_until_s = min(_VIEWED_S, recent_sound.end_s - self._viewed_until_s), recent_sound.end_s
        if (count := round(fresh_s * recent_sound.rate_hz)) <= 0:
            return None
        return SoundView(
            pick_channel(recent_sound.before(recent_sound.end_s, count), None),
            recent_sound.rate_hz,
            self._top_hz,
            self.level_db,
        )

    def evidence(self, at_s: float) -> Evidence:
        recent_sound = self.stream.recent_sound
        after_s = max(0.0, recent_sound.end_s - at_s)
        samples = recent_sound.before(recent_sound.end_s, round((BEFORE_S + after_s) * recent_sound.rate_hz))
        return SoundClip(pick_channel(samples, None), recent_sound.rate_hz, self._top_hz, after_s)
