"""What a sensor or a recording looks like to the rest of the product."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Image = NDArray[np.uint8]  # (height, width, 3), blue first as in OpenCV
STILL_S = 0.2  # the time that each of a series of photographs counts for
BlockT_co = TypeVar("BlockT_co", covariant=True)


class Block(Protocol):
    """One read from a source of any kind."""

    @property
    def end_s(self) -> float:
        """Position in the input at which the block ends."""

    @property
    def after_gap(self) -> bool:
        """Whether input was lost between the previous block and this one."""


class Source(Protocol[BlockT_co]):
    """A live sensor or a recording, read one block at a time."""

    def read(self) -> BlockT_co | None:
        """Wait for the next block. None means that the input has ended."""

    def close(self) -> None: ...


@runtime_checkable
class FileSeries(Protocol):
    """A source that plays several files as one recording. After an InputError, `read` goes on with the next file."""

    current_file: Path


@dataclass(frozen=True)
class SoundBlock:
    """One read from a sound card or a sound file."""

    samples: Samples  # (frames, channels), full scale at 1
    rate_hz: int
    start_s: float
    after_gap: bool = False

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate_hz


@dataclass(frozen=True)
class Frame:
    """One picture from a camera, a video or an image file."""

    image: Image
    end_s: float
    after_gap: bool = False
    is_still: bool = False  # a photograph: no other frame will confirm what it shows
    may_repeat: bool = False  # from a compressed stream, which sends a still scene as one picture
    dropped: int = 0  # frames since the previous one that were passed over for a newer one
    key_frame_gap_s: float = math.inf  # the longest that a compressed stream has gone without one


def pick_channel(samples: Samples, channel: int | None) -> Samples:
    """One channel, or the mean of all: which one a mono microphone is wired to then does not matter."""
    if channel is None and samples.shape[1] > 1:
        return samples.mean(axis=1, dtype=np.float32)
    return samples[:, channel or 0]


def full_scale_db(rms: float) -> float:
    """The level in dBFS, to a tenth of a decibel."""
    return round(20 * math.log10(max(rms, 1e-7)), 1)
