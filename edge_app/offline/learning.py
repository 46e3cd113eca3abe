"""Gathers what a baseline is learnt from, out of recordings or from a sensor that no device is reading."""

import math
from collections.abc import Callable, Iterable

from edge_app.core.baseline.learning import Learning
from edge_app.core.monitor import Monitor
from hw.source import Block


def listen(
    monitor: Monitor,
    blocks: Iterable[Block],
    learning: Learning,
    seconds: float = math.inf,
    on_progress: Callable[[float], None] | None = None,
) -> None:
    """Play one recording from a fresh start, until it ends or the learning has listened for `seconds` in all.

    `on_progress` is told the position in the input.
    """
    monitor.reset()
    learning.next_recording()
    for block in blocks:
        for step in monitor.feed([block]):
            if step.observed:
                learning.take(step.observed.observation, step.observed.situation)
                if on_progress:
                    on_progress(step.at_s)
        if learning.listened_s >= seconds:
            return
