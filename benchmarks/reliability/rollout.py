"""A bad model and then a good one, rolled out through Mosquitto to simulated devices.

python -m benchmarks.reliability.rollout SCALPEL.ewb [--devices N]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import typer

from edge_app.config.device import load_config
from firmware import keys
from firmware.bundle import read_bundle
from tests.support.model_variants import false_alarming, release
from tests.support.mosquitto import Mosquitto
from tests.support.simulated_fleet import BadCable, make_device, running

_PROBATION_S = 30
_BASELINE_S = 40


def main(model: Path, devices: int = 200) -> None:
    """Every tenth device's connection breaks whenever it has carried 40 % of a bundle."""
    with tempfile.TemporaryDirectory() as scratch, closing(Mosquitto(Path(scratch))) as broker:
        folder = Path(scratch)
        bundle = read_bundle(model)
        key, public_key = keys.generate(folder / "site")
        old, good = (release(bundle, key, folder / f"{version}.ewb", version) for version in "13")
        size_bytes = good.stat().st_size
        cables = {index: BadCable(broker.port, round(0.4 * size_bytes)) for index in range(0, devices, 10)}
        ports = [cables[index].port if index in cables else broker.port for index in range(devices)]
        configs = [
            make_device(folder / f"d{index:03}", read_bundle(old), public_key, port, _PROBATION_S)
            for index, port in enumerate(ports)
        ]

        def command(*arguments: object) -> dict[str, object]:
            started_s = time.monotonic()
            fleet = ("--broker", broker.url, "--key", key, "--all")
            line = list(map(str, (sys.executable, "-m", "edgewarden", *arguments, *fleet)))
            done = subprocess.run(line, capture_output=True, text=True, check=False)
            stored = (each.slots(each.monitor[0]).load() for each in map(load_config, configs))
            return {
                "said": (done.stderr if done.returncode else done.stdout).splitlines()[-1],
                "seconds": round(time.monotonic() - started_s),
                "devices_by_model": Counter(each.bundle.manifest.model_version for each in stored),
            }

        with running(configs):
            time.sleep(_BASELINE_S)
            figures = {"bad": command("flash", false_alarming(bundle, key, folder / "2.ewb", "2"))}
            figures["rollback"] = command("rollback", "--from", "2")
            for cable in cables.values():
                cable.breaks = 0
                cable.carried_bytes = 0
            figures["good"] = command("flash", good) | {
                "switch_events": len({event["device"] for event in broker.events if event["model"] == "3"}),
                "devices_cut_off": sum(cable.breaks > 0 for cable in cables.values()),
                "most_bundles_carried": round(max(cable.carried_bytes for cable in cables.values()) / size_bytes, 2),
            }
    print(json.dumps(figures))


if __name__ == "__main__":
    typer.run(main)
