"""The simplest front end for sound: it cuts windows, and computes each one's features afresh."""

import numpy as np

from edge_app.apps.sound.application import SoundApplication
from edge_app.apps.sound.front_end import SoundFrontEnd
from edge_app.apps.sound.silence import SILENCE_RMS, silence_cause
from edge_app.core.interfaces import Window
from edge_app.core.site import Site
from hw.source import Samples, SoundBlock


class WindowFrontEnd(SoundFrontEnd):
    """Gives one window a hop. Where windows overlap by much, a front end that keeps its frames is far cheaper."""

    def __init__(self, application: SoundApplication, site: Site) -> None:
        super().__init__(application.audio_spec, site.channel)
        self._application = application
        self._pending: Samples = np.zeros(0, np.float32)
        self._consumed_samples = 0

    def push(self, block: SoundBlock) -> list[Window]:
        spec = self._application.audio_spec
        samples, restarted = self.stream.push(block)
        if restarted:
            self._pending = samples[:0]
            self._consumed_samples = 0
        self._pending = np.concatenate((self._pending, samples))
        windows = []
        while len(self._pending) >= max(spec.window_samples, spec.hop_samples):
            at_s = self.stream.position_s(self._consumed_samples + spec.window_samples)
            windows.append(self._window(self._pending[: spec.window_samples], at_s))
            self._pending = self._pending[spec.hop_samples :]
            self._consumed_samples += spec.hop_samples
        return windows

    def _window(self, raw: Samples, at_s: float) -> Window:
        self.rms = float(raw.std())
        if self.rms < SILENCE_RMS:  # the network would put a label on silence too
            return Window(at_s, None, silence_cause(raw))
        return Window(at_s, self._application.features(raw[None])[0])
