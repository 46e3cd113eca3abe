"""A real device learns again and again: whether a step is late, and what a kill or a full disk at any write leaves.

python -m benchmarks.reliability.learning MODEL.ewb RECORDING [--learnings N]

The recording is of normal work, and is played through libasound in a loop. Run as root, the device has priority.
"""

import json
import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from subprocess import Popen

import numpy as np
import soundfile
import soxr
import typer

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.core.applications import application_of
from edge_app.core.baseline.record import MAX_STATES, Baseline
from edge_app.core.events import Payload
from edge_app.ipc import control_requests, control_socket
from edge_app.ipc.messages import METRICS_PERIOD_S
from edge_app.service.storage.stored_baselines import StoredBaseline
from firmware.bundle import read_bundle
from hw.errors import InputError
from hw.source import Samples
from tests.support.baselines import baseline_of
from tests.support.disk_faults import build_shim, interrupting
from tests.support.fake_board import FakeBoard, install
from tests.support.mosquitto import Mosquitto

_LEARNING_S = 5.0
_COUNTS = ("decisions", "missed_deadlines", "overruns", "catch_ups")


class Bench:
    """One monitor on a board that is no board, with an earlier baseline of the largest size."""

    def __init__(self, folder: Path, config: Path, audio_spec: AudioSpec, sound: Samples) -> None:
        self.board = FakeBoard(folder, has_priority=True)
        self.stored = StoredBaseline(folder / "state", "m")
        self._folder = folder
        self._config = config
        self._audio_spec = audio_spec
        self._sound = sound
        learnt = baseline_of([sound], audio_spec.rate_hz)
        self.earlier: Baseline = learnt.changed(states=(learnt.states * MAX_STATES)[:MAX_STATES])

    @contextmanager
    def device(self) -> Iterator["Popen[str]"]:
        self.stored.save(self.earlier)
        has_ended = threading.Event()
        player = threading.Thread(target=self._play, args=(has_ended,))
        with self.board.device(self._config) as device:
            player.start()
            try:
                yield device
            finally:
                has_ended.set()
                player.join()

    def learn(self, device: "Popen[str]") -> None:
        """Add to the baseline, and wait until that is over or the device has died."""
        with suppress(InputError, OSError):
            learning_id = self._ask(command="learn", seconds=_LEARNING_S, add=True).get("learning")
            while learning_id and device.poll() is None:
                outcome = self._ask(command="baseline").get("baselines", {}).get("m", {}).get("last_learning")
                if outcome and outcome["id"] == learning_id:
                    return
                time.sleep(0.25)

    def _ask(self, **command: object) -> Payload:
        return (
            control_socket.ask(self._folder / "state", control_requests.CarryOut(), json.dumps(command).encode()) or {}
        )

    def _play(self, has_ended: threading.Event) -> None:
        rate_hz = self._audio_spec.rate_hz
        length = round(self._audio_spec.block_s * rate_hz)
        started_s = time.monotonic()
        end = length
        while not has_ended.wait(started_s + end / rate_hz - time.monotonic()):
            self.board.offer(self._sound.take(np.arange(end - length, end), mode="wrap"))
            end += length


def _time_steps(bench: Bench, broker: Mosquitto, learnings: int) -> dict[str, object]:
    with bench.device() as device:
        time.sleep(METRICS_PERIOD_S + 1)
        first = len(broker.metrics)  # the start is no part of a learning
        for _ in range(learnings):
            bench.learn(device)
        time.sleep(METRICS_PERIOD_S)
        metrics = [payload for _, payload in broker.metrics[first - 1 :]]
    return {
        "learnt": sum(event.get("cause") == "learnt" for event in broker.events),
        "longest_step_ms": max(each["step_ms"]["max"] for each in metrics[1:] if each["step_ms"]),
        **{count: metrics[-1][count] - metrics[0][count] for count in _COUNTS},
    }


def _interrupt(bench: Bench, shim: Path, at: int, way: str) -> str:
    """What is stored afterwards. Anything in capitals is a failure."""
    log = shim.with_name("calls.log")
    log.write_text("")
    added = {key: value for key, value in interrupting(shim, log, at, way).items() if key not in os.environ}
    bench.board.environment |= added
    with bench.device() as device:
        time.sleep(1)
        bench.learn(device)
    baseline, damaged_copies = bench.stored.load_and_mend()
    if baseline is None or damaged_copies:
        return "LOST OR DAMAGED"
    return "the earlier baseline" if baseline.version == bench.earlier.version else "the new baseline"


def main(model: Path, recording: Path, learnings: int = 10) -> None:
    bundle = read_bundle(model)
    application = application_of(bundle)
    assert isinstance(application, SoundApplication)
    frames, rate_hz = soundfile.read(recording, dtype="float32", always_2d=True)
    sound = soxr.resample(frames[:, 0], rate_hz, application.audio_spec.rate_hz)
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        folder = Path(scratch)
        settings = (
            f'state_dir = "state"\nmqtt.url = "{broker.url}"\ngpio = {{ driver = "rpi", fault_pin = "GPIO27" }}\n'
        )
        config = install(bundle, folder, f'{settings}monitor = [{{ name = "m", source = "alsa:mic" }}]')
        bench = Bench(folder, config, application.audio_spec, sound)
        print(json.dumps(_time_steps(bench, broker, learnings)), flush=True)
        shim = build_shim(folder)
        _interrupt(bench, shim, 0, "kill")
        calls = (folder / "calls.log").read_text().splitlines()
        numbers = [number for number, call in enumerate(calls, 1) if "baseline" in call or call.endswith(" m")]
        for way in ("kill", "full"):
            print(way, json.dumps(Counter(_interrupt(bench, shim, number, way) for number in numbers)), flush=True)


if __name__ == "__main__":
    typer.run(main)
