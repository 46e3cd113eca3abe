"""Plays a recording at the speed at which it was made."""

import time
from typing import Generic, TypeVar

from hw.source import Block, Source

BlockT = TypeVar("BlockT", bound=Block)


class PacedSource(Generic[BlockT]):
    """Holds each block of a recording back until a live sensor would have delivered it."""

    def __init__(self, source: Source[BlockT]) -> None:
        self._source = source
        self._started_at_s: float | None = None

    def read(self) -> BlockT | None:
        if self._started_at_s is None:
            self._started_at_s = time.monotonic()
        block = self._source.read()
        if block is not None:
            time.sleep(max(0.0, self._started_at_s + block.end_s - time.monotonic()))
        return block

    def close(self) -> None:
        self._source.close()
