"""The whole product on one machine: simulate, train, quantize, sign, flash, and run beside a broker."""

import io
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.applications import application_of
from edge_app.config import load_config
from edge_app.events import describe
from edge_app.flash import flash
from edge_app.site import ANYWHERE
from edgewarden import workstation
from edgewarden.summary import describe_bundle
from firmware import keys
from firmware.atomic import new_folder
from firmware.bundle import read_bundle
from hw.errors import InputError

log = logging.getLogger(__name__)


def demo(
    app: workstation.App = "scalpel",
    seconds: Annotated[
        float | None,
        typer.Option(min=1, max=3600, metavar="N", help="Run for this long, repeating the stream."),
    ] = None,
) -> None:
    """Train on simulated data and run the real monitor on it. Needs no hardware or broker."""
    from platformdirs import user_cache_path

    from edgewarden.broker import HOST, embedded_broker
    from training.applications import recipe_of

    recipe = recipe_of(app)
    kept = user_cache_path("edgewarden") / f"demo-{app}-{version('edgewarden')}"
    if not kept.exists():
        _build(app, kept)
    log.info("The demo's model and its report are in %s; delete that folder to train again.", kept)
    bundle = read_bundle(kept / "model.ewb")
    with tempfile.TemporaryDirectory() as scratch, embedded_broker() as port:
        folder = Path(scratch)
        stream = recipe.demo_stream(folder, seconds)
        faults = application_of(bundle).judge(bundle.manifest, ANYWHERE).faults
        pins = {label: f"GPIO{5 + index}" for index, label in enumerate(faults)}
        shutil.copy(kept / "demo.pub", folder)
        config_path = folder / "device.toml"
        config_path.write_text(
            _config(app, stream.name, recipe.demo_site, pins, f"mqtt://{HOST}:{port}"), encoding="utf-8"
        )
        config = load_config(config_path)
        flash(kept / "model.ewb", config, config.choose_monitor(None))
        legend = ", ".join(f"{pin} {label}" for label, pin in pins.items())
        print(f"\nRunning on simulated input in real time, with a broker at {HOST}:{port}.")
        print(f"No pin is wired here. On a board: GPIO17 alarm, {legend}, GPIO27 monitor fault.\n", flush=True)
        with _subscriber(HOST, port):
            _run_device(config_path)
        _keep_frames(config.frames_folder(app), kept / "frames")


def _keep_frames(saved: Path, kept: Path) -> None:
    if saved.exists():
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(saved, kept)
        print("\nThe frame behind each alarm, with its boxes:")
        for path in sorted(kept.iterdir(), key=lambda path: path.stat().st_mtime):
            print(path)


def _build(app: str, kept: Path) -> None:
    from training.applications import recipe_of

    log.info("First start: making a model, which takes a few minutes.")
    # The commands' own results would name the scratch folder.
    with new_folder(kept) as folder, redirect_stdout(io.StringIO()):
        workstation.simulate(app, folder / "data")
        workstation.train(app, folder / "data", folder / "run", settings=list(recipe_of(app).demo_settings))
        private_key, _ = keys.generate(folder / "demo")
        workstation.quantize(folder / "run", folder / "model.ewb", private_key)
        shutil.rmtree(folder / "data")
    print(describe_bundle(read_bundle(kept / "model.ewb")))


def _config(app: str, stream: str, site: str, label_pins: dict[str, str], url: str) -> str:
    return f"""
        device = "demo"
        state_dir = "state"
        trusted_keys = ["demo.pub"]

        [[monitor]]
        name = "{app}"
        source = "file:{stream}"
        {site}
        alarm_pin = "GPIO17"
        label_pins = {{ {", ".join(f'{label} = "{pin}"' for label, pin in label_pins.items())} }}

        [gpio]
        driver = "none"
        fault_pin = "GPIO27"

        [mqtt]
        url = "{url}"
    """


def _run_device(config: Path) -> None:
    """Run the real command. Its events are shown as they come back from the broker, and its log as it is."""
    command = [sys.executable, "-m", "edgewarden", "run", "--config", config.name]
    with subprocess.Popen(
        command, cwd=config.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as device:
        try:
            for line in device.stderr or ():
                _show("device", line.rstrip())
            device.wait()
        finally:
            device.terminate()
    if device.returncode:
        raise InputError("the demo's device stopped with the error above")


@contextmanager
def _subscriber(host: str, port: int) -> Iterator[None]:
    subscribed, offline = threading.Event(), threading.Event()
    last_state = ""

    def on_message(_client: Client, _data: None, message: MQTTMessage) -> None:
        nonlocal last_state
        kind, payload = message.topic.rpartition("/")[2], json.loads(message.payload)
        if kind == "event":
            _show("MQTT event", describe(payload).strip())
        elif kind == "state":
            state = f"{payload['label']} (alarm {payload['alarm']}, health {payload['health']})"
            if state != last_state:
                _show("MQTT state", state)
            last_state = state
        elif kind == "metrics" and payload["step_ms"]:
            _show(
                "MQTT metrics",
                f"step p99 {payload['step_ms']['p99']:.1f} ms, {payload['missed_deadlines']} over budget",
            )
        elif kind == "status" and payload["status"] == "offline":
            offline.set()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = on_message
    client.connect(host, port)
    client.subscribe("edgewarden/#", qos=1)
    client.loop_start()
    try:
        subscribed.wait(10)
        yield
        offline.wait(2)
    finally:
        client.disconnect()
        client.loop_stop()


def _show(origin: str, text: str) -> None:
    print(f"{origin:14}{text}\n", end="", flush=True)  # one write, since two threads print
