"""A real device that plays sound files to the first release's model, so that nothing need be trained."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import numpy as np
import soundfile

from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install
from tests.support.model_variants import release
from tests.support.paths import RELEASED
from tests.support.processes import background, wait_for
from tests.support.schemas import checked
from training.scalpel.simulator import RATE_HZ, record

FAULT = "GPIO27"


@cache
def simulated(label):
    return record(np.random.default_rng(11), [(label, 6)])[0]


class FileRig:
    """A device with the first release's small scalpel model. calm.wav is calm, and fault.wav is too fast from 1 s."""

    def __init__(self, folder, monitors='{name="cut", source="file:calm.wav", alarm_pin="GPIO17"}', more=""):
        calm = simulated("stable")
        fault = simulated("too_fast")
        soundfile.write(folder / "calm.wav", np.tile(calm, 10), RATE_HZ)
        soundfile.write(folder / "fault.wav", np.concatenate([calm[:RATE_HZ], np.tile(fault, 10)]), RATE_HZ)
        self.folder = folder
        self.state = folder / "state"
        self.board = FakeBoard(folder, has_priority=True)
        self.bundle = read_bundle(RELEASED / "bundles/scalpel.ewb")
        gpio = f'[gpio]\ndriver = "rpi"\nfault_pin = "{FAULT}"\n'
        self.config = install(self.bundle, folder, f'state_dir = "state"\nmonitor = [{monitors}]\n{gpio}{more}')
        self.command = [sys.executable, "-m", "edgewarden", "run", "--json", "--config", str(self.config)]

    def edit(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new))

    def variant(self, version, **changes):
        return release(self.bundle, self.folder / "bench.key", self.folder / f"{version}.ewb", version, **changes)

    def patch(self, code):
        """Has the device run this first."""
        self.command[1:3] = ["-c", f"{code}\nfrom edgewarden.cli import main\nmain()"]

    def run(self):
        return subprocess.run(self.command, env=self.board.environment, capture_output=True, text=True, timeout=60)

    @contextmanager
    def device(self, prefix=()):
        (self.folder / "pins.log").write_text("")
        with (
            (self.folder / "events.jsonl").open("w") as events,
            (self.folder / "log").open("w") as log,
            background(*prefix, *self.command, env=self.board.environment, stdout=events, stderr=log) as process,
        ):
            yield process
            process.terminate()
            process.wait(30)

    def levels(self, pin=FAULT):
        return [level for _, level in self.board.levels(pin)]

    def is_healthy(self):
        return self.levels()[-1:] == [False]

    def events(self, **fields):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        events = [checked("event", json.loads(line)) for line in lines]
        return [event for event in events if fields.items() <= event.items()]

    def wait(self, **fields):
        return wait_for(lambda: self.events(**fields))[0]

    def log(self):
        return (self.folder / "log").read_text()

    @contextmanager
    def systemd(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(self.folder / "notify"))
            systemd.settimeout(30)
            self.board.environment["NOTIFY_SOCKET"] = systemd.getsockname()
            yield systemd
