"""A day of sound, played fast through libasound into the real `edgewarden run` beside Mosquitto.

python -m benchmarks.reliability.soak MODEL.ewb RECORDING [--hours 24] [--speed 60]

Prints what the device's two processes and its state folder hold after each hour of input.
"""

import json
import tempfile
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import cast

import soxr
import typer

from edge_app.apps.sound.application import SoundApplication
from edge_app.core.applications import application_of
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install, realtime_pid
from tests.support.mosquitto import Mosquitto
from tests.support.streams import read_mono

_SETTINGS = """
state_dir = "state"
monitor = [{{ name = "m", source = "alsa:mic", alarm_pin = "GPIO17", horn_pin = "GPIO18" }}]
gpio = {{ driver = "rpi", fault_pin = "GPIO27", heartbeat_pin = "GPIO22" }}
evidence.quota_mb = 5
mqtt.url = "{url}"
"""


def held_by(pid: int) -> dict[str, float]:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return {
        "mb": round(int(status["VmRSS"].split()[0]) / 1000, 1),
        "threads": int(status["Threads"]),
        "fds": descriptors,
    }


def main(model: Path, recording: Path, hours: int = 24, speed: float = 60.0) -> None:
    audio_spec = cast(SoundApplication, application_of(read_bundle(model))).audio_spec
    samples, rate_hz = read_mono(recording)
    sound = soxr.resample(samples, rate_hz, audio_spec.rate_hz)
    period = round(audio_spec.block_s * audio_spec.rate_hz)
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        folder = Path(scratch)
        board = FakeBoard(folder)
        played_s = 0.0
        with board.device(install(read_bundle(model), folder, _SETTINGS.format(url=broker.url))) as device:
            threading.Thread(target=list, args=(device.stderr,), daemon=True).start()  # or its log would fill the pipe
            for hour in range(1, hours + 1):
                while played_s < 3600 * hour:
                    board.play(sound, speed * audio_spec.rate_hz, period)
                    played_s += len(sound) // period * audio_spec.block_s
                figures = {
                    "hour": hour,
                    "service": held_by(device.pid),
                    "realtime": held_by(realtime_pid(device)),
                    "disk_mb": round(sum(path.stat().st_size for path in (folder / "state").glob("*/*/*")) / 1e6, 2),
                    "outbox_mb": round(sum(path.stat().st_size for path in folder.glob("state/outbox*")) / 1e6, 2),
                    "decisions": broker.metrics[-1][1]["decisions"],
                    "events": Counter(event["kind"] for event in broker.events),
                }
                print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    typer.run(main)
