"""One channel of a source's sound, at the model's rate."""

from edge_app.apps.sound.application import AudioSpec
from edge_app.apps.sound.recent_sound import RecentSound
from edge_app.apps.sound.resample import Resampler
from hw.errors import InputError
from hw.source import Samples, SoundBlock, pick_channel


class MonoStream:
    """Turns blocks into one unbroken run of samples at the model's rate, and says when a new run begins."""

    def __init__(self, audio_spec: AudioSpec, channel: int | None) -> None:
        self._audio_spec = audio_spec
        self._channel = channel
        self._input_rate_hz = 0
        self._resampler: Resampler | None = None
        self._origin_s = 0.0
        self.recent_sound = RecentSound(channel)

    def keep(self, block: SoundBlock) -> bool:
        """Check a block and add it to the recent sound. Returns whether it begins a new run."""
        if not isinstance(block, SoundBlock):
            raise InputError("this model listens to sound, and the monitor's source gives none")
        restarted = block.after_gap or block.rate_hz != self._input_rate_hz
        if restarted:
            self._audio_spec.check_rate(block.rate_hz, "the source")
            channels = block.samples.shape[1]
            if (self._channel or 0) >= channels:
                raise InputError(f"the source has {channels} channels, so `channel` must be below that")
            self._input_rate_hz = block.rate_hz
        self.recent_sound.push(block)
        return restarted

    def push(self, block: SoundBlock) -> tuple[Samples, bool]:
        """As `keep`, and returns the block's samples too."""
        restarted = self.keep(block)
        if restarted:
            self._origin_s = block.start_s
            if block.rate_hz == self._audio_spec.rate_hz:
                self._resampler = None
            else:
                self._resampler = Resampler(block.rate_hz, self._audio_spec.rate_hz)
                self._origin_s += self._resampler.lookahead_s
        mono = pick_channel(block.samples, self._channel)
        if self._resampler:
            mono = self._resampler.push(mono)
        return mono, restarted

    def position_s(self, run_samples: int) -> float:
        """How far the input had come when the run was this long."""
        return self._origin_s + run_samples / self._audio_spec.rate_hz
