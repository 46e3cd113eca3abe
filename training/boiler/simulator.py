"""Simulated sets and streams: the published data's five classes, and soot blowing."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from training.alarm_scoring import Span, spans_of
from training.boiler.furnace import BANKS, RATE_HZ, SOOT_BLOWING, record
from training.sound.recordings import write_track
from training.sound.simulated import write_split

NO_LEAK = "no_leak"
NORMAL = (NO_LEAK, "idle")
# How much weaker the stream's leak is at each sensor, in dB.
STREAM_SENSORS = {"furnace-front": 30.0, "furnace-rear": 6.0, "roof": 0.0, "back-pass": 24.0}
_STREAM = ((NO_LEAK, 6), (SOOT_BLOWING, 5), (NO_LEAK, 4), ("superheater", 7), (NO_LEAK, 3))
_SENSORS = {"train": 400, "test": 50}
FARTHEST_LABELLED_DB = 4.0


def write_set(folder: Path, seed: int) -> Path:
    """Every recording is from a sensor of its own, so no sensor is on both sides of any split."""
    rng = np.random.default_rng(seed)
    for split, count in _SENSORS.items():
        write_split(folder / split, "sensor", count, partial(write_sensor, brief=split == "train"), rng)
    monitors = (
        f'\n[[monitor]]\nname = "{name}"\nsource = "file:stream.wav"\nchannel = {channel}\n'
        for channel, name in enumerate(STREAM_SENSORS)
    )
    (folder / "device.toml").write_text(
        '# For `edgewarden replay --config`: the sensors of stream.wav.\ndevice = "simulated"\nstate_dir = "state"\n'
        f"trusted_keys = []\n{''.join(monitors)}"
    )
    return write_stream(folder, rng)


def write_sensor(path: Path, rng: np.random.Generator, brief: bool = False) -> None:
    """A leak in each bank and one soot blowing, with ordinary work before each.

    Training gains more from many sensors than from long spans, so `brief` ones follow each other at once.
    """
    states = rng.permutation([*BANKS, SOOT_BLOWING]).tolist()
    if brief:
        plan = [(NO_LEAK, 3.0), *((state, 2.5) for state in states)]
    else:
        plan = [piece for state in states for piece in ((NO_LEAK, rng.uniform(3, 4)), (state, rng.uniform(4, 5)))]
    spans = spans_of(plan, RATE_HZ)
    soundfile.write(path, record(rng, spans, [rng.uniform(0, FARTHEST_LABELLED_DB)]), RATE_HZ, subtype="PCM_16")
    write_track(path, spans)


def write_stream(folder: Path, rng: np.random.Generator, seconds: float | None = None) -> Path:
    """Soot blowing, and then a leak near the roof. Repeated or cut short to last `seconds`."""
    path = folder / "stream.wav"
    spans = stream_spans(None)
    sound = record(rng, spans, list(STREAM_SENSORS.values()))
    length = len(sound) if seconds is None else round(seconds * RATE_HZ)
    soundfile.write(path, np.resize(sound, (length, sound.shape[1])), RATE_HZ, subtype="PCM_16")
    if seconds is None:
        write_track(path, spans)
    return path


def stream_spans(seconds: float | None) -> list[Span]:
    once_s = sum(duration_s for _, duration_s in _STREAM)
    spans = spans_of(_STREAM * math.ceil((seconds or once_s) / once_s), RATE_HZ)
    return [span for span in spans if span.start_s < (seconds or once_s)]
