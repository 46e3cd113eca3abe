"""Runs the commands of docs/start/first-model.md as they are written, with simulated sound through libasound.

python -m benchmarks.reliability.tutorial
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge_app.core.events import Payload
from tests.support.browser import chromium
from tests.support.fake_board import FakeBoard
from tests.support.simulated_blade import RATE_HZ, SimulatedBlade

_PAGE = Path(__file__).parents[2] / "docs" / "start" / "first-model.md"
_CONSOLE = "http://127.0.0.1:8080/"
_RECORDING_PERIOD = 960
_MONITORING_PERIOD = 256


def main() -> None:
    setup, recording, first, second, naming = re.findall(r"```sh\n(.*?)```", _PAGE.read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        board = FakeBoard(folder)
        with (folder / "asound.conf").open("a") as config:
            config.write("\npcm.default mic\n")
        environment = board.environment | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        machine = SimulatedBlade(stable_s=240, period_samples=_RECORDING_PERIOD)
        stack.enter_context(machine.playing(board))

        def shell(script: str) -> None:
            print(f"$ {script}", file=sys.stderr, flush=True)
            command = ["bash", "-ec", f"exec {script[:-1]}" if script.endswith("&") else script]
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr)
            if script.endswith("&"):
                stack.enter_context(process)
                stack.callback(process.terminate)
            elif process.wait():
                raise SystemExit(f"failed: {script}")

        def alarms_during(state: str, seconds: float) -> int:
            before = len(_events("alarm"))
            machine.state = state
            time.sleep(seconds)
            machine.state = "stable"
            time.sleep(3)
            return len(_events("alarm")) - before

        shell(setup)
        for line in recording.splitlines():
            machine.state = line.split("--label ")[1].split()[0]
            shell(line)
        machine.state = "stable"
        machine.period_samples = _MONITORING_PERIOD
        for line in first.splitlines():
            shell(line)
        time.sleep(5)
        figures = {"first": {"stable": alarms_during("stable", 10), "pump": alarms_during("pump", 5)}}
        with chromium() as browser:
            browser.implicitly_wait(10)
            browser.get(_CONSOLE)
            browser.find_element("xpath", "//li[@data-kind='alarm']/button[.='Wrong']").click()
            browser.find_element("css selector", "#events [aria-pressed=true]")
        for line in second.splitlines():
            shell(line)
        _wait(lambda: _events("update"))
        figures["second"] = {"pump": alarms_during("pump", 30), "too_fast": alarms_during("too_fast", 4)}
        shift = [machine.sounds[state][-4 * RATE_HZ :] for state in ("stable", "too_fast", "pump")]
        soundfile.write(folder / "shift.wav", np.concatenate(shift), RATE_HZ)
        shell(naming)
        print(json.dumps({"alarms": figures, "track": (folder / "shift.txt").read_text()}))


def _events(kind: str) -> list[Payload]:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{_CONSOLE}api/events") as answer:
        return [event for event in json.load(answer)["events"] if event["kind"] == kind]


def _wait(condition: Callable[[], object]) -> None:
    deadline_s = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline_s:
            raise SystemExit("the new model did not take over")
        time.sleep(0.2)


if __name__ == "__main__":
    main()
