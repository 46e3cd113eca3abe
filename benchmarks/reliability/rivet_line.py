"""Simulated plates through a serial port and the real `edgewarden run`, with rows started and ended over MQTT.

python -m benchmarks.reliability.rivet_line MODEL.ewb [--plates 70] [--seed N]
"""

import json
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import typer

from edge_app.apps.rivets.plugin import PLATE_RECORDS
from edge_app.config.device import load_config
from edgewarden.demo.broker import HOST, embedded_broker
from firmware.bundle import read_bundle
from tests.support.fake_board import FakeBoard, install
from tests.support.fake_probe import Controller, Instrument, as_lines
from training.rivets.physics import LABELS, NORMAL
from training.rivets.simulator import plate_passes

_CONFIG = """
state_dir = "state"
monitor = [{{ name = "probe", source = "serial:{port}", alarm_pin = "GPIO17", instrument_pin = "GPIO25" }}]
gpio = {{ driver = "rpi" }}
mqtt = {{ url = "mqtt://{host}:{broker_port}" }}
"""


def main(model: Path, plates: int = 70, seed: int = 2027) -> None:
    rng = np.random.default_rng(seed)
    passes = [each for number in range(plates) for each in plate_passes(rng, f"P{number + 1}")]
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded_broker() as broker_port,
        closing(Instrument()) as instrument,
    ):
        folder = Path(scratch)
        config_path = install(
            read_bundle(model), folder, _CONFIG.format(port=instrument.path, host=HOST, broker_port=broker_port)
        )
        board = FakeBoard(folder)
        with closing(Controller(HOST, broker_port, "bench")) as controller, board.device(config_path):
            controller.wait_until_ready()
            for each in passes:
                controller.ask("start_row", plate=each.plate, row=each.row)
                instrument.send(b"".join(as_lines(each.curves)))
                controller.ask("end_row")
            time.sleep(2)
        maps = len(list(load_config(config_path).records_folder(PLATE_RECORDS, "probe").glob("*.svg")))
        instrument_starts = sum(level for _, level in board.levels("GPIO25"))
    truth = {(each.plate, each.row, at): label for each in passes for at, label in enumerate(each.labels, 1)}
    results = [
        ((event["plate"], event["row"], event["position"]), event["label"])
        for event in controller.events
        if event["kind"] == "result"
    ]
    alarms = [event for event in controller.events if event["kind"] == "alarm"]
    counts = Counter(place for place, _ in results)
    wrong = [(truth[place], label) for place, label in results if label != truth[place]]
    totals = Counter(truth.values())
    misjudged = Counter(label for label, _ in wrong)
    figures = {
        "rivets": len(truth),
        "misjudged": len(wrong),
        "misjudged_by_label": {label: f"{misjudged[label]} of {totals[label]}" for label in LABELS},
        "passed_as_normal": Counter(label for label, given in wrong if given == NORMAL),
        "without_result": len(truth.keys() - counts.keys()),
        "counted_twice": sum(count > 1 for count in counts.values()),
        "scan_again": [alarm["message"] for alarm in alarms if alarm["label"] == "scan_again"],
        "instrument_starts": instrument_starts,
        "maps": maps,
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    typer.run(main)
