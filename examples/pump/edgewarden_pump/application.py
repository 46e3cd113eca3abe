"""What the model hears of a pump, and what its alarm says. The device and training both use this."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.apps.sound.window_front_end import WindowFrontEnd
from edge_app.core.interfaces import Features
from edge_app.core.label_judge import LabelJudge
from edge_app.core.site import Site
from edgewarden_pump.site import PumpSite
from firmware.manifest import Manifest, Record

WINDOW_SAMPLES = 4096
HOP_SAMPLES = 1024
FRAMES = 16
BINS = 64  # the lower half of a frame's spectrum


class PumpSettings(Record):
    """The front end's settings, which are stored in the bundle."""

    rate_hz: int


class Pump(SoundApplication):
    """Judges a pump by the spectra of its sound."""

    starts_within_s = 2.0

    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = PumpSettings.model_validate(settings)
        self.settings = given
        self.audio_spec = AudioSpec(given.rate_hz, given.rate_hz / 4, WINDOW_SAMPLES, HOP_SAMPLES)

    def features(self, raw: NDArray[np.float32]) -> Features:
        frames = raw.reshape(len(raw), FRAMES, -1)
        spectra = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[-1])))
        return np.log10(spectra[..., 1 : 1 + BINS] + 1e-4).astype(np.float32)

    def front_end(self, site: Site) -> WindowFrontEnd:
        return WindowFrontEnd(self, site)

    def judge(self, manifest: Manifest, site: Site) -> LabelJudge:
        spare_pump = PumpSite.of(site).spare_pump
        remedy = f"Start {spare_pump}." if spare_pump else "Check its suction."
        return LabelJudge(manifest, self.hop_s, lambda label: f"The pump sounds like '{label}'. {remedy}")
