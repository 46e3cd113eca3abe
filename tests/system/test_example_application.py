"""The example in examples/pump, installed as a package of its own."""

import ast
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from paho.mqtt import publish

from tests.support.mosquitto import Mosquitto
from tests.support.paths import ROOT
from tests.support.processes import edgewarden, wait_for

EXAMPLE = ROOT / "examples/pump"
CONFIG = """
device = "pump-house"
state_dir = "state"
trusted_keys = ["site.pub"]
monitor = [{name = "p1", source = "file:data/stream.wav", spare_pump = "pump 2"}]
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Only for the commands that the test starts. It is built from a copy, since pip leaves files in the source."""
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    options = ("--no-index", "--no-build-isolation", "--target", tmp_path / "packages")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, source], check=True)
    monkeypatch.setenv("PYTHONPATH", "packages")
    monkeypatch.chdir(tmp_path)


def alarms_and_clears(output):
    return [event for event in map(json.loads, output.splitlines()) if event["kind"] in ("alarm", "clear")]


@pytest.mark.usefixtures("installed")
def test_it_is_trained_quantized_replayed_and_run(tmp_path, monkeypatch):
    edgewarden("simulate", "pump", "--out", "data")
    edgewarden("train", "pump", "data", "--out", "run", "--set=epochs=4", "--set=learning_rate=0.02", "--set=onsets=20")
    edgewarden("keygen", "--out", "site")
    edgewarden("quantize", "run", "--out", "pump.ewb", "--key", "site.key")
    alarm, clear = alarms_and_clears(edgewarden("replay", "pump.ewb", "data/stream.wav", "--json"))
    assert alarm["message"] == "The pump sounds like 'cavitation'. Check its suction."
    assert 4 < alarm["at_s"] < 5.5
    assert clear["at_s"] > 8

    with closing(Mosquitto(tmp_path)) as broker, ThreadPoolExecutor() as pool:
        (tmp_path / "device.toml").write_text(f'{CONFIG}mqtt.url = "{broker.url}"')
        edgewarden("flash", "pump.ewb", "--config", "device.toml")
        device = pool.submit(edgewarden, "run", "--config", "device.toml", "--json")
        wait_for(lambda: any(event["kind"] == "alarm" for event in broker.events))
        publish.single(
            "edgewarden/pump-house/command", '{"command": "pump_check"}', qos=1, hostname="127.0.0.1", port=broker.port
        )
        output = device.result()
    assert '"kind": "pump_check"' in output
    live_alarm, _ = alarms_and_clears(output)
    assert live_alarm["message"] == "The pump sounds like 'cavitation'. Start pump 2."
    assert live_alarm["at_s"] == pytest.approx(alarm["at_s"], abs=0.5)  # a busy host may skip a decision

    monkeypatch.delenv("PYTHONPATH")
    with pytest.raises(AssertionError, match="application 'pump' is not known here; install its package"):
        edgewarden("replay", "pump.ewb", "data/stream.wav")


def test_it_uses_only_the_names_that_the_manual_makes_public():
    page = (ROOT / "docs/project/extending.md").read_text()
    table = [line for line in page.splitlines() if line.startswith("| `")]
    nodes = [node for path in EXAMPLE.glob("edgewarden_pump/*.py") for node in ast.walk(ast.parse(path.read_text()))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if (ROOT / node.module.partition(".")[0]).is_dir()]
    assert ours
    for node in ours:
        for alias in node.names:
            assert any(f"`{node.module}`" in line and f"`{alias.name}`" in line for line in table), alias.name
    assert not [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")]
