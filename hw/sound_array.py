"""Sound that a program has in memory, as a source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.arrays import as_numbers, checked_rate_hz
from hw.errors import InputError
from hw.sound_file import sample_flaw
from hw.source import Samples, SoundBlock

_MAX_CHANNELS = 256
# The silent value and the full scale of PCM, by NumPy's kind and bytes
_PCM = {("u", 1): (128, 2**7), ("i", 2): (0, 2**15), ("i", 4): (0, 2**31)}


class SoundArraySource:
    """Gives the blocks that a file with the same samples would. It converts a block at a time, and copies no more."""

    def __init__(self, values: Any, rate_hz: float | None, block_s: float) -> None:
        self._samples = _frames_by_channels(as_numbers(values, "the samples"))
        dtype = self._samples.dtype
        if dtype.kind != "f" and (dtype.kind, dtype.itemsize) not in _PCM:
            raise InputError(
                f"the samples: are whole numbers ({dtype.name}) of unknown full scale; "
                "give an array of int16, int32 or uint8, or floats from -1 to 1"
            )
        if rate_hz is None:
            raise InputError("the samples: need their rate; give it as rate_hz=48_000, for example")
        if checked_rate_hz(rate_hz) % 1:
            raise InputError(f"rate_hz: {rate_hz} is not a whole number; round it")
        self.rate_hz = int(rate_hz)
        self.duration_s = len(self._samples) / self.rate_hz
        self._block_frames = max(1, round(block_s * self.rate_hz))
        self._position = 0

    def read(self) -> SoundBlock | None:
        start = self._position
        if start >= len(self._samples):
            return None
        self._position += self._block_frames
        samples = _at_full_scale_one(self._samples[start : self._position])
        flaw = sample_flaw(samples)
        if flaw:
            raise InputError(f"the samples: near {start / self.rate_hz:.1f} s they include {flaw}")
        return SoundBlock(samples, self.rate_hz, start / self.rate_hz)

    def close(self) -> None:
        self._position = len(self._samples)


def _frames_by_channels(samples: NDArray[Any]) -> NDArray[Any]:
    """Libraries differ in which axis is time. It is always the longer one."""
    if samples.ndim == 1:
        return samples[:, None]
    if samples.ndim != 2 or min(samples.shape) > _MAX_CHANNELS:
        raise InputError(
            f"the samples: have the shape {samples.shape}; give (frames,), (frames, channels) or (channels, frames)"
        )
    return samples if samples.shape[0] >= samples.shape[1] else samples.T


def _at_full_scale_one(stored: NDArray[Any]) -> Samples:
    with np.errstate(over="ignore"):  # what overflows is refused as not a number
        samples = stored.astype(np.float32, order="C")
    if stored.dtype.kind == "f":
        return samples
    silence, full_scale = _PCM[stored.dtype.kind, stored.dtype.itemsize]
    return (samples - np.float32(silence)) / np.float32(full_scale)
