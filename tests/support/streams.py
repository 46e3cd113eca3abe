"""Recordings for the benchmarks, and sound through the monitor as `replay` drives it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from edge_app.core.events import Event
from edge_app.core.monitor import Monitor, Step
from firmware.bundle import Bundle
from hw.source import Samples, SoundBlock
from training import alarm_scoring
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

    def note_health(step: Step) -> None:
        if health is not None:
            health.extend(event for event in step.events if event.kind == "health")

    return alarm_scoring.alarm_changes_s(Monitor(bundle), in_blocks(sounds, rate_hz), note_health)


def read_mono(path: Path) -> tuple[Samples, int]:
    """A whole file, and its rate."""
    sound = DiskSound.open(path)
    return np.asarray(sound), sound.rate_hz


def stream_in(simulated: Path) -> Path:
    """The one that `simulate` wrote. Beside a video, stream.csv only lists its lumps."""
    paths = (simulated / f"stream.{suffix}" for suffix in ("wav", "mp4", "csv"))
    return next(path for path in paths if path.exists())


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
