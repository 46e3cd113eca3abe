"""The base class of the front ends for sound."""

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.clip import BEFORE_S, LONG_BEFORE_S, SoundClip
from edge_app.apps.sound.input_stats import LONGEST_LOOP_S, input_stats_of, is_looped, stats_samples
from edge_app.apps.sound.mono_stream import MonoStream
from edge_app.apps.sound.view import SoundView
from edge_app.core.events import Evidence
from edge_app.core.input_check import InputStats
from edge_app.core.interfaces import FrontEnd, Window
from hw.source import full_scale_db, pick_channel

_VIEWED_S = 0.3


class SoundFrontEnd(FrontEnd):
    """Provides the level, input statistics, live view and evidence. A subclass adds `push`, which makes windows."""

    def __init__(self, audio_spec: AudioSpec, channel: int | None) -> None:
        self.stream = MonoStream(audio_spec, channel)  # a subclass's `push` gives it every block
        self.rms = 0.0  # of the newest sound; a subclass's `push` keeps it up to date
        self.top_hz = audio_spec.top_hz
        self._viewed_until_s = 0.0

    @property
    def level_db(self) -> float:
        return full_scale_db(self.rms)

    def input_stats(self, window: Window) -> InputStats | None:
        recent_sound = self.stream.recent_sound
        length = stats_samples(recent_sound.rate_hz, self.top_hz)
        loop_samples = round(LONGEST_LOOP_S * recent_sound.rate_hz)
        samples = recent_sound.before(window.at_s, max(length, loop_samples))
        if len(samples) < length:
            return None
        input_stats = input_stats_of(samples[-length:], recent_sound.rate_hz, self.top_hz)
        if is_looped(samples):
            return input_stats._replace(flaw="looped")
        return input_stats

    def view(self) -> SoundView | None:
        recent_sound = self.stream.recent_sound
        fresh_s = min(_VIEWED_S, recent_sound.end_s - self._viewed_until_s)
        self._viewed_until_s = recent_sound.end_s
        count = round(fresh_s * recent_sound.rate_hz)
        if count <= 0:
            return None
        samples = recent_sound.before(recent_sound.end_s, count)
        return SoundView(pick_channel(samples, None).copy(), recent_sound.rate_hz, self.top_hz, self.level_db)

    def evidence(self, at_s: float) -> Evidence:
        return self._clip(at_s, BEFORE_S)

    def long_evidence(self, at_s: float) -> Evidence:
        return self._clip(at_s, LONG_BEFORE_S)

    def _clip(self, at_s: float, before_s: float) -> Evidence:
        recent_sound = self.stream.recent_sound
        after_s = max(0.0, recent_sound.end_s - at_s)
        samples = recent_sound.before(recent_sound.end_s, round((before_s + after_s) * recent_sound.rate_hz))
        return SoundClip(pick_channel(samples, None).copy(), recent_sound.rate_hz, self.top_hz, after_s)
