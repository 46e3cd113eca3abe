"""Gathers what a baseline is learnt from, out of recordings or from a sensor that no device is reading."""

import uuid
from collections.abc import Callable, Iterable

from edge_app.core.baseline import fitting
from edge_app.core.baseline.learning import Learning
from edge_app.core.baseline.observer import BANDS_HZ, Observations
from edge_app.core.baseline.record import Addition, Baseline
from edge_app.core.monitor import Monitor
from edge_app.system.clock import timestamp
from hw.errors import InputError
from hw.source import Block


def listen(
    monitor: Monitor,
    blocks: Iterable[Block],
    learning: Learning,
    on_progress: Callable[[float], None] | None = None,
) -> None:
    """Play one recording from a fresh start. `on_progress` is told the position in it."""
    monitor.reset()
    learning.next_recording()
    for block in blocks:
        take_block(monitor, block, learning)
        if on_progress:
            on_progress(block.end_s)


def take_block(monitor: Monitor, block: Block, learning: Learning) -> None:
    for step in monitor.feed([block]):
        if step.observed:
            learning.take(step.observed.observation, step.observed.situation)


def learnt_baseline(observations: Observations, old: Baseline | None, by: str) -> Baseline:
    """A new one, or `old` with this sound added."""
    time = timestamp()["time"]
    if old is None:
        return fitting.learn(observations, by, time)
    check_bandwidth(observations.steady_db.shape[1], old, "the sound")
    return fitting.add(old, observations, Addition(id=uuid.uuid4().hex, by=by, time=time))


def check_bandwidth(bands: int, baseline: Baseline, name: object) -> None:
    """A baseline compares only the bands that all of its states have."""
    if bands < baseline.bands:
        raise InputError(
            f"{name}: its rate carries only {BANDS_HZ[bands - 1]:.0f} Hz, and adding it would blind the baseline from "
            f"there up to {baseline.top_hz:.0f} Hz; record at a higher rate, or learn a new baseline"
        )
