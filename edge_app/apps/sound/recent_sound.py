"""The last seconds of sound, as the card gave them."""

from collections import deque

import numpy as np

from hw.source import Samples, SoundBlock

_KEPT_S = 15.0


class RecentSound:
    """Keeps the newest blocks, for the input check, the live view and evidence."""

    def __init__(self, channel: int | None) -> None:
        self._channels = slice(None) if channel is None else slice(channel, channel + 1)
        self._blocks: deque[Samples] = deque()
        self._earlier_samples = 0  # before the newest block
        self.rate_hz = 0
        self.end_s = 0.0

    def push(self, block: SoundBlock) -> None:
        samples = block.samples[:, self._channels]
        if self._blocks and (block.rate_hz, samples.shape[1]) == (self.rate_hz, self._blocks[-1].shape[1]):
            self._earlier_samples += len(self._blocks[-1])
            while self._earlier_samples - len(self._blocks[0]) > _KEPT_S * self.rate_hz:
                self._earlier_samples -= len(self._blocks.popleft())
        else:
            self._blocks = deque()
            self._earlier_samples = 0
        self._blocks.append(samples)
        self.rate_hz = block.rate_hz
        self.end_s = block.end_s

    def before(self, at_s: float, count: int) -> Samples:
        """Up to `count` frames that end at `at_s`."""
        later_frames = max(0, round((self.end_s - at_s) * self.rate_hz))
        pieces = []
        gathered_frames = 0
        for samples in reversed(self._blocks):
            pieces.append(samples)
            gathered_frames += len(samples)
            if gathered_frames >= later_frames + count:
                break
        joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces[::-1])
        end = max(0, gathered_frames - later_frames)
        return joined[max(0, end - count) : end]
