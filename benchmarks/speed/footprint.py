"""A sound monitor's time to its first decision, and its memory once it has alarmed, with MQTT and a console.

python -m benchmarks.speed.footprint FOLDER...    # as for benchmarks.speed.steps
"""

import json
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import soundfile
import typer

from edge_app.apps.sound.application import SoundApplication
from edge_app.core.applications import application_of
from edge_app.core.events import Payload
from edgewarden.demo.broker import free_port
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install, realtime_pid
from tests.support.memory import rollup_mb, together_mb
from tests.support.mosquitto import Mosquitto
from tests.support.streams import stream_in
from tests.support.viewers import viewing

_CONFIG = """
state_dir = "state"
monitor = [{ name = "cut", source = "alsa:mic", alarm_pin = "GPIO17" }]
gpio = { driver = "rpi", fault_pin = "GPIO27" }
"""


def _measure(folder: Path, scratch: Path) -> Payload:
    bundle = read_bundle(folder / "model.ewb")
    port = free_port()
    application = application_of(bundle)
    assert isinstance(application, SoundApplication)
    sound, rate_hz = soundfile.read(stream_in(folder / "data"), dtype="float32", always_2d=True)
    with closing(Mosquitto(scratch)) as broker:
        board = FakeBoard(scratch)
        period = round(application.audio_spec.block_s * rate_hz)
        config = install(bundle, scratch, f'{_CONFIG}mqtt.url = "{broker.url}"\nconsole.port = {port}')
        started_s = time.monotonic()
        with board.device(config) as device:  # no sound comes before it has claimed its pins
            player = threading.Thread(target=board.play, args=(sound.mean(axis=1), rate_hz, period))
            player.start()
            time.sleep(3)
            with viewing(port, 2):
                player.join()
            pids = device.pid, realtime_pid(device)
            resident_mb = [round(rollup_mb(pid, "Rss")) for pid in pids]
            both_mb = round(together_mb(pids))
    decided_s = next(at_s for at_s, is_high in board.levels("GPIO27") if not is_high)
    return {
        "application": bundle.manifest.application,
        "first_decision_s": round(decided_s - started_s, 2),
        "window_s": round(application.audio_spec.window_s, 2),
        "alarms_with_evidence": len(list(scratch.glob("state/evidence/*/*.png"))),
        "resident_mb": {"service": resident_mb[0], "realtime": resident_mb[1], "together": both_mb},
    }


def main(folders: list[Path]) -> None:
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(_measure(folder, Path(scratch))))


if __name__ == "__main__":
    typer.run(main)
