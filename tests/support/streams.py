"""Recordings for the benchmarks, and sound through the monitor as `replay` drives it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from edge_app.core.events import Event
from edge_app.core.monitor import Monitor
from firmware.bundle import Bundle
from hw.source import Samples, SoundBlock
from training.alarm_scoring import note_change
from training.sound.disk import DiskSound, pieces


def in_blocks(sounds: Iterable[Samples], rate_hz: int) -> Iterator[SoundBlock]:
    """One straight after the other."""
    position = 0
    for sound in sounds:
        for piece in pieces(sound, rate_hz):
            yield SoundBlock(piece[:, None], rate_hz, position / rate_hz)
            position += len(piece)


def alarm_changes_s(
    bundle: Bundle, sounds: Iterable[Samples], rate_hz: int, health: list[Event] | None = None
) -> list[float]:
    """When the alarm rose and cleared. `health` collects the events of that kind."""
    monitor = Monitor(bundle)
    changes_s: list[float] = []
    for block in in_blocks(sounds, rate_hz):
        for step in monitor.feed([block]):
            note_change(changes_s, monitor.alarm_label is not None, step.at_s)
            if health is not None:
                health += [event for event in step.events if event.kind == "health"]
    return changes_s


def read_mono(path: Path) -> tuple[Samples, int]:
    """A whole file, and its rate."""
    sound = DiskSound.open(path)
    return np.asarray(sound), sound.rate_hz


def stream_in(simulated: Path) -> Path:
    """The one that `simulate` wrote. Beside a video, stream.csv only lists its lumps."""
    return next(path for suffix in ("wav", "mp4", "csv") if (path := simulated / f"stream.{suffix}").exists())


def write_repeated(sound: Path, path: Path, seconds: float) -> Path:
    """Its first channel, over and over."""
    samples, rate_hz = soundfile.read(sound, dtype="int16", always_2d=True)
    with soundfile.SoundFile(path, "w", rate_hz, 1, format="W64") as file:  # a WAV ends at 4 GB
        for start in range(0, round(seconds * rate_hz), len(samples)):
            file.write(samples[: round(seconds * rate_hz) - start, 0])
    return path


def named_alarms(bundle: Bundle, sound: Samples) -> list[tuple[float, str | None]]:
    """The time and the label of each. `sound` is at the model's rate, and is rounded to 16 bits as a card would."""
    monitor = Monitor(bundle)
    rounded = (np.rint(sound * 32768).clip(-32768, 32767) / 32768).astype(np.float32)
    steps = (step for block in in_blocks([rounded], model_rate_hz(bundle)) for step in monitor.feed([block]))
    alarms = (event for step in steps for event in step.events if event.kind == "alarm")
    return [(round(event.at_s, 2), event.label) for event in alarms if event.label in bundle.manifest.faults]


def model_rate_hz(bundle: Bundle) -> int:
    return int(bundle.manifest.front_end["rate_hz"])
