"""The base class of the applications that use a microphone: what sound they need, and how it is opened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_app.apps.sound.presence import SoundPresence
from edge_app.apps.sound.resample import PASSBAND
from edge_app.core.interfaces import Application, FoundRecording, FrontEnd
from edge_app.core.site import Site
from firmware.manifest import Manifest, Record
from hw.alsa import AlsaSource
from hw.errors import InputError
from hw.paced import PacedSource
from hw.sound_array import SoundArraySource
from hw.sound_file import SUFFIXES, SoundFileSource
from hw.source import Samples, SoundBlock, Source
from hw.source_url import SourceUrl

MAX_RATE_HZ = 768_000
_QUICK_BLOCK_S = 0.25


@dataclass(frozen=True)
class AudioSpec:
    """The sample rate, bandwidth, window and hop that a model needs."""

    rate_hz: int
    top_hz: float
    window_samples: int
    hop_samples: int
    blocks_per_hop: int = 1  # from a live source
    user: str = "the model"  # for messages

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
                f"{name}: a rate of {rate_hz} Hz is too low, since {self.user} listens up to "
                f"{self.top_hz:.0f} Hz; record at {needed_hz} Hz or more"
            )
        if rate_hz > MAX_RATE_HZ:
            raise InputError(f"{name}: a rate of {rate_hz} Hz is above the limit of {MAX_RATE_HZ} Hz")

    def check_length(self, duration_s: float, name: object) -> None:
        if duration_s < self.window_s:
            raise InputError(
                f"{name}: too short at {duration_s:.3f} s, since {self.user} listens to "
                f"{self.window_s:.3f} s at a time; record for longer"
            )


class SoundApplication(Application):
    """Opens and checks sources of sound. A subclass sets `audio_spec`, and adds features, front end and judge."""

    settings: Record
    audio_spec: AudioSpec
    has_baseline = True
    feature_spread = 1.0  # the features' approximate standard deviation

    @property
    def hop_s(self) -> float:
        return self.audio_spec.hop_s

    def presence(self, manifest: Manifest, front_end: FrontEnd) -> SoundPresence:
        return SoundPresence(manifest, self.audio_spec.window_s, self.is_always_at_work)

    def as_blocks(self, raw: Samples) -> list[SoundBlock]:
        hop_samples = self.audio_spec.hop_samples
        whole_samples = raw.size - raw.size % hop_samples
        hops = raw.ravel()[:whole_samples].reshape(-1, hop_samples, 1)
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
        channels = (site.channel or 0) + 1
        card = AlsaSource(url.place, audio_spec.rate_hz, audio_spec.block_s, channels, start_s)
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
