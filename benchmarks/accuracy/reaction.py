"""Time from a change in the sound to the alarm.

python -m benchmarks.accuracy.reaction MODEL.ewb [--live [--viewers N]] [--data DIR --before LABEL]
"""

import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import typer

from edge_app.apps.scalpel.application import Scalpel
from edge_app.apps.sound.application import AudioSpec
from edge_app.core.events import Payload
from edgewarden.demo.broker import free_port
from firmware.bundle import Bundle, read_bundle
from hw.source import Samples
from tests.support.fake_board import FakeBoard, install
from tests.support.mosquitto import Mosquitto
from tests.support.streams import alarm_changes_s
from tests.support.viewers import viewing
from training.alarm_scoring import AlarmTally, Span
from training.scalpel import simulator
from training.sound.clips import load_clips
from training.sound.recordings import find_recordings

_BEFORE_S = (1.1, 1.3)  # long enough for an alarm to clear; the spread puts onsets anywhere in a hop
_FAULT_S = 0.4
_ONSETS_PER_BLADE = 4
_CONFIG = """
state_dir = "state"
monitor = [{ name = "cut", source = "alsa:mic", alarm_pin = "GPIO17" }]
gpio = { driver = "rpi" }
"""


def main(
    model: Path,
    onsets: int = 200,
    live: bool = False,
    viewers: int = 0,
    data: Path | None = None,
    before: str = "stable",
    seed: int = 901,
) -> None:
    """Simulated cuts, or with --data, splices of its recordings. --live goes through libasound to the pin."""
    audio_spec = Scalpel((bundle := read_bundle(model)).manifest.front_end).audio_spec
    sound, spans = onset_stream(bundle, onsets, np.random.default_rng(seed), data, before)
    if live:
        changes_s, steps = _run_live(bundle, sound, audio_spec, viewers)
    else:
        changes_s, steps = alarm_changes_s(bundle, [sound], audio_spec.rate_hz), {}
    tally = AlarmTally()
    tally.add(spans, bundle.manifest.normal, changes_s)
    print(json.dumps(tally.figures() | steps))


def onset_stream(
    bundle: Bundle, onsets: int, rng: np.random.Generator, data: Path | None = None, before: str = "stable"
) -> tuple[Samples, list[Span]]:
    audio_spec, faults = Scalpel(bundle.manifest.front_end).audio_spec, bundle.manifest.faults
    plan = [
        piece
        for onset in range(onsets)
        for piece in ((before, rng.uniform(*_BEFORE_S)), (faults[onset % len(faults)], _FAULT_S))
    ]
    pieces = _spliced(plan, data, audio_spec, rng) if data else _simulated(plan, rng)
    edges_s = np.cumsum([0, *map(len, pieces)]) / audio_spec.rate_hz
    spans = [Span(edges_s[index], edges_s[index + 1], label) for index, (label, _) in enumerate(plan)]
    return np.concatenate(pieces), spans


def _simulated(plan: Sequence[tuple[str, float]], rng: np.random.Generator) -> list[Samples]:
    pieces = []
    for first in range(0, len(plan), 2 * _ONSETS_PER_BLADE):
        sound, spans = simulator.record(rng, plan[first : first + 2 * _ONSETS_PER_BLADE])
        pieces += np.split(sound, [round(span.start_s * simulator.RATE_HZ) for span in spans[1:]])
    return pieces


def _spliced(
    plan: Sequence[tuple[str, float]], data: Path, audio_spec: AudioSpec, rng: np.random.Generator
) -> list[Samples]:
    recordings = find_recordings(data)
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    clips = load_clips(recordings, labels, audio_spec)
    pieces = []
    for label, seconds in plan:
        length = round(seconds * audio_spec.rate_hz)
        choices = [clip.samples for clip in clips if labels[clip.label] == label and len(clip.samples) >= length]
        samples = choices[rng.integers(len(choices))]
        start = rng.integers(len(samples) - length + 1)
        pieces.append(np.asarray(samples[start : start + length]))
    return pieces


def _run_live(bundle: Bundle, sound: Samples, audio_spec: AudioSpec, viewers: int) -> tuple[list[float], Payload]:
    """When the pin was written, counted from when the first sample would have met the microphone; and the steps."""
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        board, port = FakeBoard(Path(scratch)), free_port()
        settings = f'{_CONFIG}mqtt.url = "{broker.url}"\n' + f"console.port = {port}" * bool(viewers)
        with (
            board.device(install(bundle, Path(scratch), settings)),
            viewing(port, viewers) if viewers else nullcontext(),
        ):
            time.sleep(3 if viewers else 0)  # until they have come
            started_s = board.play(sound, audio_spec.rate_hz, audio_spec.hop_samples)
            changes_s = [at_s - started_s for at_s, _ in board.levels("GPIO17")[1:]]
    periods = [metrics for _, metrics in broker.metrics if metrics["step_ms"]]
    steps = {key: periods[-1][key] for key in ("decisions", "missed_deadlines")}
    return changes_s, steps | {"longest_step_ms": max(metrics["step_ms"]["max"] for metrics in periods)}


if __name__ == "__main__":
    typer.run(main)
