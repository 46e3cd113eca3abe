"""Flashes a running device again and again, and tells whether its monitoring noticed.

python -m benchmarks.reliability.live_update MODEL.ewb RECORDING [--updates N]
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile
import typer

from edge_app.core.applications import application_of
from edge_app.ipc.messages import METRICS_PERIOD_S
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install
from tests.support.model_variants import release
from tests.support.mosquitto import Mosquitto

_COUNTS = ("decisions", "missed_deadlines", "overruns", "dropped_frames", "catch_ups")
_UPDATE_S = 8


def main(model: Path, recording: Path, updates: int = 10) -> None:
    """Sound is played through libasound, in a loop. Any other recording is a `file:` source, and must last.

    Run as root, the device has priority over `flash`, as it has under its unit.
    """
    bundle = read_bundle(model)
    audio_spec = getattr(application_of(bundle), "audio_spec", None)
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        folder = Path(scratch)
        source = "alsa:mic" if audio_spec else f"file:{recording.absolute()}"
        settings = (
            f'state_dir = "state"\nmqtt.url = "{broker.url}"\ngpio = {{ driver = "rpi", fault_pin = "GPIO27" }}\n'
        )
        config = install(bundle, folder, f'{settings}monitor = [{{ name = "m", source = "{source}" }}]', "0")
        releases = [release(bundle, folder / "bench.key", folder / f"{n}.ewb", str(n)) for n in range(1, updates + 1)]
        board = FakeBoard(folder, has_priority=True)
        with board.device(config) as device, ThreadPoolExecutor() as pool:
            if audio_spec:
                sound = soundfile.read(recording, dtype="float32", always_2d=True)[0][:, 0]
                sound = np.resize(sound, (updates + 2) * _UPDATE_S * audio_spec.rate_hz)
                pool.submit(board.play, sound, audio_spec.rate_hz, round(audio_spec.block_s * audio_spec.rate_hz))
            time.sleep(METRICS_PERIOD_S + 1)
            first = len(broker.metrics)  # the start is no part of an update
            board.most_unread_samples = 0
            for version, path in enumerate(releases, 1):
                command = (sys.executable, "-m", "edgewarden", "flash", path, "--config", config)
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                while device.poll() is None and not any(event["model"] == str(version) for event in broker.events):
                    time.sleep(0.1)
            time.sleep(METRICS_PERIOD_S)
            metrics = [payload for _, payload in broker.metrics[first - 1 :]]
            unread_ms = round(1000 * board.most_unread_samples / audio_spec.rate_hz, 1) if audio_spec else None
    figures = {
        "switches": sum(event.get("outcome") == "switched" for event in broker.events),
        "longest_step_ms": max(each["step_ms"]["max"] for each in metrics[1:] if each["step_ms"]),
        "longest_unread_ms": unread_ms,
        **{count: metrics[-1][count] - metrics[0][count] for count in _COUNTS},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
