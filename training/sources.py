"""Which sets a run learns from: its own, and those that the run it starts from learnt from."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from hw.errors import InputError
from training.folders import is_collected, is_simulated
from training.run import Run, Source

_LEAST_NEW_SHARE = 0.25
log = logging.getLogger(__name__)


def choose_sources(newest: Source, given: Sequence[Path], init: Run | None, alone: bool) -> list[Source]:
    """The sets to learn from, the oldest first. `given` are those of `--with`."""
    data = newest.path.resolve()
    earlier = [Source(path=path.resolve()) for path in given]
    if init and not (given or alone):
        is_first_real = init.info.data == "simulated" and not (is_simulated(data / "any") or is_collected(data))
        earlier = [] if is_first_real else list(init.info.sources)
        missing = [source.path for source in earlier if not source.path.exists()]
        if missing:
            raise InputError(
                f"{missing[0]}: is gone, and {init.folder} learnt from it; name its new place with --with, "
                "or train on the new data --alone"
            )
    sources = [each for each in earlier if not (each.path.is_relative_to(data) or data.is_relative_to(each.path))]
    for source in sources:
        log.info("Learning from %s too", source.path)
    return [*sources, newest]


def repeats(earlier_amount: float, added_amount: float, at_most: int) -> int:
    """How often to show what was added. A few seconds among hours would otherwise change nothing."""
    needed = earlier_amount * _LEAST_NEW_SHARE / (1 - _LEAST_NEW_SHARE)
    return max(1, min(at_most, math.ceil(needed / added_amount))) if added_amount else 1
