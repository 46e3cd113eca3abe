"""The last seconds of sound, as the card gave them."""

import numpy as np

from hw.source import Samples, SoundBlock

_KEPT_S = 15.0
_SPARE_S = 3.0  # once that is full too, the kept sound moves to the front


class RecentSound:
    """Keeps the newest sound in one piece, for the input check, the live view and evidence."""

    def __init__(self, channel: int | None) -> None:
        self._channels = slice(None) if channel is None else slice(channel, channel + 1)
        self._buffer: Samples = np.zeros((0, 1), np.float32)
        self._filled = 0
        self.rate_hz = 0
        self.end_s = 0.0

    def push(self, block: SoundBlock) -> None:
        samples = block.samples[:, self._channels]
        if block.rate_hz != self.rate_hz or samples.shape[1] != self._buffer.shape[1]:
            self._buffer = np.zeros((0, samples.shape[1]), np.float32)
            self._filled = 0
            self.rate_hz = block.rate_hz
        if self._filled + len(samples) > len(self._buffer):
            self._make_room(len(samples))
        self._buffer[self._filled : self._filled + len(samples)] = samples
        self._filled += len(samples)
        self.end_s = block.end_s

    def before(self, at_s: float, count: int) -> Samples:
        """Up to `count` frames that end at `at_s`. They hold only until the next `push`, so copy them to keep them."""
        end = max(0, self._filled - max(0, round((self.end_s - at_s) * self.rate_hz)))
        return self._buffer[max(0, end - count) : end]

    def _make_room(self, frames: int) -> None:
        kept_frames = round(_KEPT_S * self.rate_hz)
        kept = self._buffer[max(0, self._filled - kept_frames) : self._filled]
        needed_frames = kept_frames + max(frames, round(_SPARE_S * self.rate_hz))
        if len(self._buffer) < needed_frames:
            self._buffer = np.empty((needed_frames, kept.shape[1]), np.float32)
        self._buffer[: len(kept)] = kept
        self._filled = len(kept)
