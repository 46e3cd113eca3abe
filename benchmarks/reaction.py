"""Time from a change in the sound to the alarm.

python -m benchmarks.reaction MODEL.ewb [--live] [--data DIR --before LABEL]
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.rig import Rig, install
from benchmarks.streams import alarm_changes_s
from edge_app.scalpel import Scalpel
from edge_app.sound import Hearing
from firmware.bundle import Bundle, read_bundle
from hw.source import Samples
from training.scalpel import simulator
from training.sound.clips import load_clips
from training.sound.recordings import find_recordings
from training.streams import Span, Tally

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
    data: Path | None = None,
    before: str = "stable",
    seed: int = 901,
) -> None:
    """Simulated cuts, or with --data, splices of its recordings. --live goes through libasound to the pin."""
    bundle, rng = read_bundle(model), np.random.default_rng(seed)
    hearing, faults = Scalpel(bundle.manifest.front_end).hearing, bundle.manifest.faults
    plan = [
        piece
        for onset in range(onsets)
        for piece in ((before, rng.uniform(*_BEFORE_S)), (faults[onset % len(faults)], _FAULT_S))
    ]
    pieces = _spliced(plan, data, hearing, rng) if data else _simulated(plan, rng)
    edges_s = np.cumsum([0, *map(len, pieces)]) / hearing.rate_hz
    spans = [Span(edges_s[index], edges_s[index + 1], label) for index, (label, _) in enumerate(plan)]
    sound = np.concatenate(pieces)
    changes_s = _pin_changes_s(bundle, sound, hearing) if live else alarm_changes_s(bundle, [sound], hearing.rate_hz)
    tally = Tally()
    tally.add(spans, bundle.manifest.normal, changes_s)
    print(json.dumps(tally.figures()))


def _simulated(plan: Sequence[tuple[str, float]], rng: np.random.Generator) -> list[Samples]:
    pieces = []
    for first in range(0, len(plan), 2 * _ONSETS_PER_BLADE):
        sound, spans = simulator.record(rng, plan[first : first + 2 * _ONSETS_PER_BLADE])
        pieces += np.split(sound, [round(span.start_s * simulator.RATE_HZ) for span in spans[1:]])
    return pieces


def _spliced(
    plan: Sequence[tuple[str, float]], data: Path, hearing: Hearing, rng: np.random.Generator
) -> list[Samples]:
    recordings = find_recordings(data)
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    clips = load_clips(recordings, labels, hearing)
    pieces = []
    for label, seconds in plan:
        length = round(seconds * hearing.rate_hz)
        choices = [clip.samples for clip in clips if labels[clip.label] == label and len(clip.samples) >= length]
        samples = choices[rng.integers(len(choices))]
        start = rng.integers(len(samples) - length + 1)
        pieces.append(samples[start : start + length])
    return pieces


def _pin_changes_s(bundle: Bundle, sound: Samples, hearing: Hearing) -> list[float]:
    """When the pin was written, counted from when the first sample would have met the microphone."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rig = Rig(folder)
        with rig.device(install(bundle, folder, _CONFIG)):
            started_s = rig.play(sound, hearing.rate_hz, hearing.hop_samples)
            return [at_s - started_s for at_s, _ in rig.levels("GPIO17")[1:]]


if __name__ == "__main__":
    typer.run(main)
