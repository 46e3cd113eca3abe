"""Sound without a model: it is taken at the source's own rate, for a baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.apps.sound.front_end import SoundFrontEnd
from edge_app.apps.sound.resample import PASSBAND
from edge_app.apps.sound.silence import SILENCE_RMS, silence_cause
from edge_app.core.baseline.observer import BANDS_HZ, MIN_RATE_HZ, WINDOW_S
from edge_app.core.input_check import INPUT_CHECK_PERIOD_S
from edge_app.core.interfaces import Features, Judge, Window
from edge_app.core.site import Site
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.source import SoundBlock, pick_channel

_RATE_HZ = 48_000  # that a card is asked for
_BLOCKS_PER_CHECK = 4


class Listening(SoundApplication):
    """Opens sources and recordings for a monitor that has no model."""

    starts_within_s = 1.0

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.audio_spec = AudioSpec(
            _RATE_HZ,
            top_hz=PASSBAND * MIN_RATE_HZ,
            window_samples=round(WINDOW_S * _RATE_HZ),
            hop_samples=round(INPUT_CHECK_PERIOD_S * _RATE_HZ),
            blocks_per_hop=_BLOCKS_PER_CHECK,
            user="a baseline",
        )

    def front_end(self, site: Site) -> "ListeningFrontEnd":
        return ListeningFrontEnd(self.audio_spec, site.channel)

    def features(self, raw: Any) -> Features:
        raise InputError("there is no model")

    def judge(self, manifest: Manifest, site: Site) -> Judge:
        raise InputError("there is no model")


class ListeningFrontEnd(SoundFrontEnd):
    """Gives a window without features for each input check."""

    def __init__(self, audio_spec: AudioSpec, channel: int | None) -> None:
        super().__init__(audio_spec, channel)
        self._checked_at_s = -np.inf

    def push(self, block: SoundBlock) -> list[Window]:
        self.stream.keep(block)
        self.top_hz = min(PASSBAND * block.rate_hz, round(float(BANDS_HZ[-1]), -3))
        if 0 <= block.end_s - self._checked_at_s < 0.99 * INPUT_CHECK_PERIOD_S:
            return []
        self._checked_at_s = block.end_s
        recent = self.stream.recent_sound.before(block.end_s, round(INPUT_CHECK_PERIOD_S * block.rate_hz))
        samples = pick_channel(recent, None)
        self.rms = float(samples.std())
        return [Window(block.end_s, None, silence_cause(samples) if self.rms < SILENCE_RMS else "")]
