"""Learns baselines from sound in memory, and plays sound through a monitor that has one."""

import uuid

import numpy as np

from edge_app.core.baseline import fitting
from edge_app.core.baseline.learning import Learning
from edge_app.core.baseline.record import Addition
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.offline.learning import listen
from hw.source import SoundBlock

BLOCK_S = 0.1


def blocks_of(sound, rate_hz, start_s=0.0):
    samples = np.asarray(sound, np.float32).clip(-1, 1)[:, None]
    length = round(BLOCK_S * rate_hz)
    for at in range(0, len(samples), length):
        yield SoundBlock(samples[at : at + length], rate_hz, start_s + at / rate_hz)


def observations_of(sounds, rate_hz):
    learning = Learning()
    monitor = Monitor(listener_for())
    for sound in sounds:
        listen(monitor, blocks_of(sound, rate_hz), learning)
    return learning.result()


def baseline_of(sounds, rate_hz, is_confirmed=True):
    """As `edgewarden learn` makes one from recordings."""
    return fitting.learn(observations_of(sounds, rate_hz), "a test", "", is_confirmed)


def monitor_with(baseline, bundle=None, **options):
    return Monitor(bundle or listener_for(), baseline=baseline, **options)


def play(monitor, sound, rate_hz):
    """The events, with the sound following whatever the monitor has heard so far."""
    blocks = blocks_of(sound, rate_hz, monitor.at_s)
    return [event for block in blocks for step in monitor.feed([block]) for event in step.events]


def say_normal(monitor):
    """What a device does when "This is normal" is pressed on its latest `unusual` alarm."""
    watch = monitor.baseline_watch
    addition = Addition(id=uuid.uuid4().hex, by="a test", time="")
    watch.use(fitting.add(watch.baseline, watch.unusual_stretch(), addition))


def alarms_in(events):
    return [event for event in events if event.kind == "alarm"]


def health_causes(events):
    return [event.cause for event in events if event.kind == "health" and event.status != "ok"]
