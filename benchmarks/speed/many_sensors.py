"""The real `edgewarden run` with many sensors, both of its processes and its broker held to one core.

python -m benchmarks.speed.many_sensors MODEL.ewb [--sensors N] [--seconds N] [--separate] [--rate-hz N]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import typer
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgewarden.demo.broker import HOST, embedded_broker
from firmware.bundle import read_bundle
from tests.support.fake_board import install
from training.alarm_scoring import spans_of
from training.boiler.furnace import BANKS, RATE_HZ, record
from training.boiler.simulator import NO_LEAK


def write_device(folder: Path, model: Path, sound: Any, rate_hz: int, separate: bool, port: int) -> Path:
    """Paced files stand in for the cards: one with every channel, or one for each sensor."""
    lines = ['state_dir = "state"', 'gpio = { driver = "none" }']
    lines.append(f'mqtt = {{ url = "mqtt://{HOST}:{port}" }}')
    soundfile.write(folder / "card.wav", sound, rate_hz)
    for index, channel in enumerate(sound.T):
        soundfile.write(folder / f"card{index}.wav", channel, rate_hz)
        source = f'"file:card{index}.wav"' if separate else f'"file:card.wav"\nchannel = {index}'
        lines.append(f'[[monitor]]\nname = "s{index}"\nalarm_pin = "GPIO{index}"\nsource = {source}')
    return install(read_bundle(model), folder, "\n".join(lines))


def main(model: Path, sensors: int = 16, seconds: int = 120, separate: bool = False, rate_hz: int = RATE_HZ) -> None:
    rng = np.random.default_rng(904)
    plan = [piece for bank in BANKS for piece in ((NO_LEAK, 7), (bank, 5))]
    once = soxr.resample(record(rng, spans_of(plan, RATE_HZ), rng.uniform(0, 15, sensors).tolist()), RATE_HZ, rate_hz)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    metrics: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryDirectory() as scratch, embedded_broker() as port:
        sound = np.resize(once, (seconds * rate_hz, sensors))
        config = write_device(Path(scratch), model, sound, rate_hz, separate, port)
        client = Client(CallbackAPIVersion.VERSION2)
        subscribed = threading.Event()
        client.on_message = lambda _, __, got: metrics.setdefault(got.topic, []).append(json.loads(got.payload))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect(HOST, port)
        client.subscribe("edgewarden/bench/+/metrics")
        client.loop_start()
        subscribed.wait(10)
        command = [sys.executable, "-m", "edgewarden", "run", "--json", "--config", str(config)]
        events = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        client.disconnect()
        client.loop_stop()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    totals = [each[-1] for each in metrics.values()]
    periods = [period["step_ms"] for each in metrics.values() for period in each if period["step_ms"]]
    figures = {
        "sensors": len(totals),
        **{key: sum(total[key] for total in totals) for key in ("decisions", "missed_deadlines", "catch_ups")},
        "least_decisions_of_a_sensor": min(total["decisions"] for total in totals),
        "step_ms": {"p50": np.median([each["p50"] for each in periods]), "max": max(each["max"] for each in periods)},
        "alarms": sum(json.loads(line)["kind"] == "alarm" for line in events),
        "share_of_the_core": round((usage.ru_utime + usage.ru_stime) / seconds, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
