"""Learns baselines from sound in memory, and plays sound through a monitor that has one."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge_app.core.baseline import fitting
from edge_app.core.baseline.learning import Learning
from edge_app.core.baseline.observer import Observations
from edge_app.core.baseline.record import Addition, Baseline
from edge_app.core.events import Event
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.core.pipeline import Pipeline
from edge_app.offline.learning import listen
from firmware.bundle import Bundle
from hw.source import SoundBlock

BLOCK_S = 0.1


def blocks_of(sound: ArrayLike, rate_hz: int, start_s: float = 0.0) -> Iterator[SoundBlock]:
    samples = np.asarray(sound, np.float32).clip(-1, 1)[:, None]
    length = round(BLOCK_S * rate_hz)
    for at in range(0, len(samples), length):
        yield SoundBlock(samples[at : at + length], rate_hz, start_s + at / rate_hz)


def observations_of(sounds: Iterable[ArrayLike], rate_hz: int) -> Observations:
    learning = Learning()
    monitor = Monitor(listener_for())
    for sound in sounds:
        listen(monitor, blocks_of(sound, rate_hz), learning)
    return learning.result()


def baseline_of(sounds: Iterable[ArrayLike], rate_hz: int, is_confirmed: bool = True) -> Baseline:
    """As `edgewarden learn` makes one from recordings."""
    return fitting.learn(observations_of(sounds, rate_hz), "a test", "", is_confirmed)


def monitor_with(baseline: Baseline | None, model: Bundle | Pipeline | None = None, **options: Any) -> Monitor:
    return Monitor(model or listener_for(), baseline=baseline, **options)


def play(monitor: Monitor, sound: ArrayLike, rate_hz: int) -> list[Event]:
    """The events, with the sound following whatever the monitor has heard so far."""
    blocks = blocks_of(sound, rate_hz, monitor.at_s)
    return [event for block in blocks for step in monitor.feed([block]) for event in step.events]


def say_normal(monitor: Monitor) -> None:
    """What a device does when "This is normal" is pressed on its latest `unusual` alarm."""
    watch = monitor.baseline_watch
    addition = Addition(id=uuid.uuid4().hex, by="a test", time="")
    stretch = watch.unusual_stretch()
    assert watch.baseline
    assert stretch
    watch.use(fitting.add(watch.baseline, stretch, addition))


def alarms_in(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.kind == "alarm"]


def health_causes(events: Iterable[Event]) -> list[str | None]:
    return [event.cause for event in events if event.kind == "health" and event.status != "ok"]
