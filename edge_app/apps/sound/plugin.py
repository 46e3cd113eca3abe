"""The base class of the entry point of an application that uses a microphone."""

from pathlib import Path

from edge_app.core.interfaces import Application
from edge_app.core.plugin import Plugin
from edge_app.core.recorder import Recorder
from edge_app.core.site import Site
from firmware.manifest import Manifest
from hw.paced import PacedSource
from hw.source import Block, Source
from hw.source_url import SourceUrl

RECORDING_RATE_HZ = 48_000  # without a model, unless another is asked for
_BLOCK_S = 0.02


class SoundPlugin(Plugin):
    """Registers a sound application, with its recorder and console view. A subclass adds `application_type`."""

    sensor = "microphone"
    console_folder = Path(__file__).parent / "console"

    def application_without_model(self) -> Application:
        from edge_app.apps.sound.listening import Listening

        return Listening({})

    def can_record(self, url: SourceUrl) -> bool:
        from hw.sound_file import SUFFIXES

        if url.file:
            return url.file.suffix.lower() in SUFFIXES
        return url.kind == "alsa"

    def open_without_model(self, url: SourceUrl, site: Site, rate_hz: int | None) -> Source[Block]:
        from hw.alsa import AlsaSource
        from hw.sound_file import SoundFileSource

        if url.file:
            return PacedSource(SoundFileSource(url.file, _BLOCK_S))
        channels = (site.channel or 0) + 1
        return AlsaSource(url.place, rate_hz or RECORDING_RATE_HZ, _BLOCK_S, channels, 0.0)

    def recorder(self, label: str, stem: str, site: Site, manifest: Manifest | None) -> Recorder:
        from edge_app.apps.sound.recorder import SoundRecorder

        return SoundRecorder(f"{label}/{stem}", site.channel)
