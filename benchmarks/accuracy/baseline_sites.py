"""A baseline alone, on real recordings: learnt from the normal labels of `train`, and tried on all of `test`.

python -m benchmarks.accuracy.baseline_sites DATA --normal LABEL... [--one-loudness] [--join-by PATTERN]

Then "This is normal" is pressed on each false alarm until there is none, and the faults are tried again.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import soundfile
import typer

from edge_app.core.monitor import Monitor
from hw.source import Samples, pick_channel
from tests.support.baselines import alarms_in, baseline_of, health_causes, monitor_with, play, say_normal
from training.sound.recordings import find_recordings

_LOUDNESS_RMS = 0.05
_PRESSED_AFTER_S = 10  # a crew listens first
_MOST_PASSES = 10


class Take(NamedTuple):
    """One recording, or several short ones end to end."""

    label: str
    sound: Samples
    rate_hz: int


def _takes(folder: Path, one_loudness: bool, join_by: str | None) -> list[Take]:
    joined: dict[tuple[str, str], list[Take]] = defaultdict(list)
    for recording in find_recordings(folder):
        frames, rate_hz = soundfile.read(recording.path, dtype="float32", always_2d=True)
        sound = pick_channel(frames, None)
        if one_loudness:
            sound = sound * (_LOUDNESS_RMS / sound.std())
        match = re.search(join_by, recording.path.name) if join_by else None
        label = recording.spans[0].label
        joined[label, match[0] if match else recording.path.name].append(Take(label, sound, rate_hz))
    return [takes[0]._replace(sound=np.concatenate([take.sound for take in takes])) for takes in joined.values()]


def _outcomes(monitor: Monitor, takes: Sequence[Take]) -> dict[str, Counter[str]]:
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for take in takes:
        monitor.reset()
        events = play(monitor, take.sound, take.rate_hz)
        outcomes[take.label].update(["recordings", *{f"health {cause}" for cause in health_causes(events)}])
        outcomes[take.label]["with an alarm"] += bool(alarms_in(events))
    return outcomes


def _presses_in(monitor: Monitor, take: Take) -> int:
    monitor.reset()
    presses = 0
    stood_s = 0
    for start in range(0, len(take.sound), take.rate_hz):
        play(monitor, take.sound[start : start + take.rate_hz], take.rate_hz)
        is_last = start + take.rate_hz >= len(take.sound)
        is_departing = monitor.alarm_label and monitor.baseline_watch.finding == "unusual"
        stood_s += bool(is_departing)
        if stood_s and (stood_s >= _PRESSED_AFTER_S or is_last or not monitor.alarm_label):
            say_normal(monitor)
            monitor.reset_alarm("a benchmark", monitor.at_s)  # so that another press is for another alarm
            presses += 1
            stood_s = 0
    return presses


def main(
    data: Path,
    normal: Annotated[list[str], typer.Option()],
    one_loudness: bool = False,
    join_by: Annotated[str | None, typer.Option(help="Join the test files whose names match it alike.")] = None,
) -> None:
    learnt = [take for take in _takes(data / "train", one_loudness, None) if take.label in normal]
    baseline = baseline_of([take.sound for take in learnt], learnt[0].rate_hz)
    tried = _takes(data / "test", one_loudness, join_by)
    monitor = monitor_with(baseline)
    figures = {"learnt_s": baseline.heard_s, "states": len(baseline.states), "at_first": _outcomes(monitor, tried)}
    presses = 0
    for _ in range(_MOST_PASSES):
        more = sum(_presses_in(monitor, take) for take in tried if take.label in normal)
        presses += more
        if not more:
            break
    print(json.dumps({**figures, "presses": presses, "after_them": _outcomes(monitor, tried)}))


if __name__ == "__main__":
    typer.run(main)
