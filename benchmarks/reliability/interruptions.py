"""Kills a running device at every call that an update makes to the disk, and fills the disk at each.

python -m benchmarks.reliability.interruptions SCALPEL.ewb
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile
import typer

from edge_app.ipc import control_requests, control_socket
from firmware.bundle import read_bundle
from hw.errors import InputError
from tests.support.disk_faults import build_shim, interrupting
from tests.support.fake_board import install
from tests.support.model_variants import release
from tests.support.mosquitto import Mosquitto
from training.scalpel import simulator

_OLD = "1"
_NEW = "2"
_COMMAND = (sys.executable, "-m", "edgewarden")


def main(model: Path) -> None:
    """The update comes over MQTT, passes its probation and is rolled back."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        sound, _ = simulator.record(np.random.default_rng(1), [("stable", 60)])
        soundfile.write(folder / "cut.wav", sound, simulator.RATE_HZ)
        build_shim(folder)
        _attempt(model, folder, 0, "kill")
        calls = [line.split()[0] for line in (folder / "kill0" / "calls").read_text().splitlines()]
        calls.pop()  # the stop's, after the update
        figures: dict[str, object] = {"calls": Counter(calls)}
        for way in ("kill", "full"):
            attempts = [pool.submit(_attempt, model, folder, at + 1, way) for at in range(len(calls))]
            figures[way] = Counter(attempt.result() for attempt in attempts)
    print(json.dumps(figures))


def _attempt(model: Path, parent: Path, at: int, way: str) -> str:
    """What ran afterwards, and after a restart."""
    folder = parent / f"{way}{at}"
    folder.mkdir()
    with closing(Mosquitto(folder)) as broker:
        settings = f'state_dir = "state"\nprobation_s = 1\nmqtt.url = "{broker.url}"\n'
        source = 'monitor = [{ name = "m", source = "file:../cut.wav" }]'
        config = install(read_bundle(model), folder, settings + source, _OLD)
        new = release(read_bundle(model), folder / "bench.key", folder / "new.ewb", _NEW)
        log = folder / "calls"
        log.touch()

        def has_struck() -> bool:
            return 0 < at <= len(log.read_text().splitlines())

        with _device(config, interrupting(parent / "interrupt.so", log, at, way)) as device:
            _wait(lambda: _running(folder))
            fleet = ("--broker", broker.url, "--key", str(folder / "bench.key"), "--device", "bench", "--wait", "0")
            subprocess.run([*_COMMAND, "flash", new, *fleet], capture_output=True, check=False)
            _wait(lambda: has_struck() or any(event.get("outcome") == "passed" for event in broker.events))
            if not has_struck():
                subprocess.run([*_COMMAND, "rollback", "--config", config], capture_output=True, check=False)
            if at and not has_struck():
                return "not reached"
            time.sleep(2)
            after = "killed" if device.poll() is not None else _wait(lambda: _running(folder))
        with _device(config, os.environ):
            return f"{after}, then {_wait(lambda: _running(folder))}"


@contextmanager
def _device(config: Path, environment: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*_COMMAND, "run", "--config", config], env=environment, stdout=quiet, stderr=quiet
    ) as device:
        try:
            yield device
        finally:
            device.terminate()


def _running(folder: Path) -> str | None:
    """Which model is deciding."""
    with suppress(InputError):
        status = control_socket.ask(folder / "state", control_requests.Status())
        state = status["states"].get("m", {}) if status else {}
        if state.get("alarm") == "normal":
            return {_OLD: "old", _NEW: "new"}[state["model"]]
    return None


def _wait(condition: Callable[[], object]) -> object:
    deadline_s = time.monotonic() + 40
    while not (result := condition()) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    return result or "NOTHING"


if __name__ == "__main__":
    typer.run(main)
