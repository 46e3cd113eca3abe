"""Alarms from the real `edgewarden run` through broker restarts and outages, clock jumps, a full disk and kill -9.

python -m benchmarks.reliability.faults SCALPEL.ewb SMALL_DISK [--alarms 1000]

SMALL_DISK is an empty file system of 32 to 256 MiB, which gets filled. The clock jumps only as the device's
Python sees it.
"""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import soundfile
import typer

from edge_app.core.events import Payload
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install, realtime_pid
from tests.support.mosquitto import Mosquitto
from training.scalpel.simulator import RATE_HZ, record

_PINS = ("GPIO5", "GPIO6", "GPIO7")
_CYCLES = 50
_FAULTS = ("none", "broker restart", "broker outage", "clock jump", "full disk")


class Trial:
    """A device with three monitors, which is started and killed again and again, and what was measured on it."""

    def __init__(self, model: Path, folder: Path, disk: Path, broker: Mosquitto) -> None:
        self._rng = np.random.default_rng(6)
        self._broker = broker
        self._board = FakeBoard(folder)
        self._filling = disk / "filling"
        self._clock = folder / "clock"
        self._clock.write_bytes(bytes(8))
        plan = [("stable", 2.1), ("too_fast", 0.4)] * _CYCLES
        channels = [record(self._rng, [("stable", 0.8 * index + 0.1), *plan])[0] for index in range(len(_PINS))]
        soundfile.write(folder / "card.wav", np.stack([each[: len(channels[0])] for each in channels], axis=1), RATE_HZ)
        monitors = [
            f'{{name="{pin}", source="file:card.wav", channel={at}, alarm_pin="{pin}"}}' for at, pin in enumerate(_PINS)
        ]
        settings = f'state_dir = "{disk / "state"}"\nmonitor = [{", ".join(monitors)}]\nevidence.quota_mb = 5\n'
        self._config = install(read_bundle(model), folder, f'{settings}gpio.driver = "rpi"\nmqtt.url = "{broker.url}"')
        self.stored: list[tuple[float, Payload]] = []  # `run` prints an event once it has stored it
        self.gaps_s: list[float] = []
        self.counts = Counter[str]()
        self.steps = Counter[str]()  # by the fault that they came in
        self.late_steps = Counter[str]()
        self._counted = Counter[str]()

    def run_once(self, is_last: bool) -> None:
        """Every fault once, in any order. The kill comes amid some of them again."""
        first = len(self.stored)
        environment = self._board.environment | {"CLOCK_OFFSET": str(self._clock)}
        command = [sys.executable, "-m", "edgewarden", "run", "--json", "--config", str(self._config)]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as device:
            reader = threading.Thread(
                target=lambda: self.stored.extend((time.monotonic(), json.loads(line)) for line in device.stdout or ())
            )
            reader.start()
            try:
                self._counted.clear()
                self._count_steps("start after a kill")
                if not is_last:
                    self._cause_each_fault()
                    self._kill(device)
            finally:
                device.terminate()
                reader.join()
        self._end_faults()
        for at_s, event in self.stored[first:]:
            if event["kind"] == "alarm":  # the pin's newest rise before the event was stamped
                rises_s = [rise_s for rise_s, high in self._board.levels(event["monitor"]) if high]
                self.gaps_s.append(at_s - max(rise_s for rise_s in rises_s if rise_s <= event["uptime_s"] + 0.001))

    def _cause_each_fault(self) -> None:
        for fault in self._rng.permutation(_FAULTS):
            self._begin_fault(fault)
            if fault != "broker restart":
                time.sleep(self._rng.uniform(6, 12))
            self._end_faults()
            self._count_steps(str(fault))

    def _kill(self, device: "subprocess.Popen[str]") -> None:
        for fault in self._rng.choice(_FAULTS[2:], self._rng.integers(3), replace=False):
            self._begin_fault(fault)
        time.sleep(self._rng.uniform(0, 5))
        self.counts["kill -9"] += 1
        for pid in (realtime_pid(device), device.pid):
            os.kill(pid, signal.SIGKILL)

    def _begin_fault(self, fault: str) -> None:
        self.counts[str(fault)] += 1
        if fault.startswith("broker"):
            self._broker.stop()
        elif fault == "clock jump":
            with self._clock.open("r+b") as clock:
                clock.write(struct.pack("d", self._rng.uniform(-1e7, 1e7)))
        elif fault == "full disk":
            with suppress(OSError), self._filling.open("wb", buffering=0) as filling:
                while True:
                    filling.write(bytes(4096))

    def _end_faults(self) -> None:
        self._broker.start()
        self._filling.unlink(missing_ok=True)

    def _count_steps(self, fault: str) -> None:
        """The counters run from the start, so the next metrics that come after a fault cover all of it."""
        now_s = time.monotonic()
        while True:
            fresh = {topic: each for topic, each in self._broker.metrics[-30:] if each["uptime_s"] > now_s + 1}
            if len(fresh) >= len(_PINS):
                break
            if time.monotonic() - now_s > 60:
                raise TimeoutError("the device sends no metrics")
            time.sleep(0.1)
        for key, counts in (("decisions", self.steps), ("missed_deadlines", self.late_steps)):
            total = sum(metrics[key] for metrics in fresh.values())
            counts[fault] += total - self._counted[key]
            self._counted[key] = total


def main(model: Path, small_disk: Path, alarms: int = 1000) -> None:
    if not small_disk.is_mount() or shutil.disk_usage(small_disk).total > 256 << 20:
        raise typer.BadParameter("SMALL_DISK gets filled, so it must be a small file system of its own")
    small_disk = small_disk.absolute()  # in a config, a relative path would start from the config's folder
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        trial = Trial(model, Path(scratch), small_disk, broker)
        while len(trial.gaps_s) < alarms:
            trial.run_once(is_last=False)
            print(len(trial.gaps_s), dict(trial.late_steps), file=sys.stderr)
        trial.run_once(is_last=True)
        time.sleep(2)
    shutil.rmtree(small_disk / "state")
    stored = {event["id"]: event for _, event in trial.stored}
    arrived = {event["id"]: event for event in broker.events}
    stored_and_arrived = [event for event_id, event in arrived.items() if event_id in stored]
    figures = {
        "alarms": len(trial.gaps_s),
        "events_stored": len(stored),
        "events_lost": len(stored.keys() - arrived.keys()),
        "arrived_in_order_and_unchanged": stored_and_arrived == list(stored.values()),
        "arrived_twice": len(broker.events) - len(arrived),
        "pin_to_storage_ms": {
            "p50": round(1000 * np.median(trial.gaps_s), 1),
            "max": round(1000 * max(trial.gaps_s), 1),
        },
        "faults": trial.counts,
        "steps_over_35_ms": {fault: f"{trial.late_steps[fault]} of {count}" for fault, count in trial.steps.items()},
        "health_events": Counter(event["cause"] for event in stored.values() if event["kind"] == "health"),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
