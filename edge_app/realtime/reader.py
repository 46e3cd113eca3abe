"""One thread for each physical source, so that a stuck one holds up nothing else."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from hw.errors import DeviceLostError
from hw.source import Block, Source
from hw.source_url import SourceUrl

_REOPEN_AFTER_S = 1.0


class Arrival(NamedTuple):
    """What a reader thread hands to the real-time loop."""

    source: SourceUrl
    content: Block | Exception | None  # None when the input has ended
    at_s: float  # on the monotonic clock


def read_source(
    url: SourceUrl,
    open_at: Callable[[float], Source[Block]],
    deliver: Callable[[Arrival], None],
    reopening: threading.Event,
) -> None:
    """Deliver blocks until the input ends. A lost device is delivered as its error and opened again.

    Any other error is delivered last: it is the user's to mend. Once `reopening` is set, the source is opened anew.
    """
    position_s = 0.0
    last_block_at_s = None
    while True:
        reopening.clear()
        try:
            lost_s = 0.0 if last_block_at_s is None else time.monotonic() - last_block_at_s
            with closing(open_at(position_s + lost_s)) as source:
                while not reopening.is_set() and (block := source.read()) is not None:
                    position_s = block.end_s
                    last_block_at_s = time.monotonic()
                    deliver(Arrival(url, block, last_block_at_s))
        except DeviceLostError as error:
            deliver(Arrival(url, error, time.monotonic()))
            time.sleep(_REOPEN_AFTER_S)
        except Exception as error:
            deliver(Arrival(url, error, time.monotonic()))
            return
        else:
            if not reopening.is_set():
                deliver(Arrival(url, None, time.monotonic()))
                return
