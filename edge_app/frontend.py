"""What the monitor asks of an application, whatever its sensor."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hw.source import Block, Source

Features = NDArray[np.float32]


class Window(NamedTuple):
    """One occasion to decide."""

    at_s: float  # position in the input of the newest sample used
    features: Features | None  # None when there is nothing to judge
    cause: str = ""  # why there is nothing


class FrontEnd(Protocol):
    @property
    def level_db(self) -> float:
        """The newest input's level, against full scale."""

    def push(self, block: Any) -> list[Window]:
        """Take the next block from the source. Raises InputError if the model cannot use such input."""


class Application(Protocol):
    """An application, set up with one bundle's front-end settings."""

    def __init__(self, settings: Mapping[str, Any]) -> None: ...

    @property
    def hop_s(self) -> float: ...

    def front_end(self, channel: int | None) -> FrontEnd: ...

    def features(self, raw: NDArray[Any]) -> Features:
        """The model's inputs for a batch of raw windows: what the front end gives, without streaming."""

    def as_blocks(self, raw: NDArray[Any]) -> Sequence[Block]:
        """Raw windows as a source would deliver them, a hop at a time."""

    def open_recording(self, path: Path, channel: int | None) -> Source[Block]:
        """A recording, to be read at full speed."""

    def open_source(self, url: str, channel: int | None, start_s: float) -> Source[Block]:
        """A live source that has `channel`, and whose positions count on from `start_s`."""

    def advice(self, label: str) -> str:
        """What the crew should do about an alarm."""
