"""Time from a change in the sound to the alarm.

python -m benchmarks.accuracy.reaction MODEL.ewb [--live [--viewers N]] [--data DIR --before LABEL]
"""

import json
import tempfile
import time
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
from tests.support.onsets import onset_stream
from tests.support.streams import alarm_changes_s
from tests.support.viewers import viewing
from training.alarm_scoring import AlarmTally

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
    bundle = read_bundle(model)
    audio_spec = Scalpel(bundle.manifest.front_end).audio_spec
    sound, spans = onset_stream(bundle, onsets, np.random.default_rng(seed), data, before)
    if live:
        changes_s, steps = _run_live(bundle, sound, audio_spec, viewers)
    else:
        changes_s = alarm_changes_s(bundle, [sound], audio_spec.rate_hz)
        steps = {}
    tally = AlarmTally()
    tally.add(spans, bundle.manifest.normal, changes_s)
    print(json.dumps(tally.figures() | steps))


def _run_live(bundle: Bundle, sound: Samples, audio_spec: AudioSpec, viewers: int) -> tuple[list[float], Payload]:
    """When the pin was written, counted from when the first sample would have met the microphone; and the steps."""
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        board = FakeBoard(Path(scratch))
        port = free_port()
        settings = f'{_CONFIG}mqtt.url = "{broker.url}"\n'
        if viewers:
            settings += f"console.port = {port}"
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
