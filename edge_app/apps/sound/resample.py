"""A streaming resampler that holds sound back for under a millisecond at the usual rates.

soxr's streaming modes either hold back up to 21 ms, most of the reaction budget, or dull the top
third of the band.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hw.source import Samples

PASSBAND = 0.45  # the response is flat up to this share of the lower rate
_HALF_WIDTH = 24  # in periods of the lower rate
_KAISER_BETA = 7.5  # about 75 dB
_MAX_PHASES = 4096  # odd rates are rounded to these, which bounds the table


class Resampler:
    """Output sample n is the sound at n / to_hz, however the input is cut into chunks."""

    def __init__(self, from_hz: int, to_hz: int) -> None:
        common = math.gcd(from_hz, to_hz)
        self._up = to_hz // common
        self._down = from_hz // common
        cutoff = min(1.0, to_hz / from_hz)
        self._half_samples = math.ceil(_HALF_WIDTH / cutoff)
        phases = min(self._up, _MAX_PHASES)
        offsets = np.arange(1 - self._half_samples, self._half_samples + 1) - np.arange(phases)[:, None] / phases
        taper = np.i0(_KAISER_BETA * np.sqrt(1 - (offsets / self._half_samples) ** 2))
        kernels = np.sinc(cutoff * offsets) * taper
        self._kernels = (kernels / kernels.sum(axis=1, keepdims=True)).astype(np.float32)
        self._pending: Samples = np.zeros(self._half_samples - 1, np.float32)
        self._next = 0  # the next output's place in `_pending`, in 1/up of a sample
        self.lookahead_s = self._half_samples / from_hz

    def push(self, samples: Samples) -> Samples:
        pending = np.concatenate((self._pending, samples))
        starts = len(pending) - 2 * self._half_samples + 1
        places = np.arange(self._next, starts * self._up, self._down, dtype=np.int64)
        if not len(places):
            self._pending = pending
            return pending[:0]
        windows = sliding_window_view(pending, 2 * self._half_samples)[places // self._up]
        phases = places % self._up * len(self._kernels) // self._up
        kernels = self._kernels[phases]
        consumed, self._next = divmod(int(places[-1]) + self._down, self._up)
        self._pending = pending[consumed:]
        resampled: Samples = np.einsum("ij,ij->i", windows, kernels)
        return resampled
