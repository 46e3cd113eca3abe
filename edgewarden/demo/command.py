"""The whole product on one machine: simulate, train, quantize, sign, flash, and run beside a broker."""

import io
import logging
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from edge_app.config.device import load_config
from edge_app.core.applications import application_of, plugin_named
from edge_app.core.site import DEFAULT_SITE
from edge_app.service.updates.local import flash
from edge_app.system.child_environment import child_environment
from edgewarden.commands.quantize import quantize
from edgewarden.commands.simulate import simulate
from edgewarden.commands.text.bundles import describe_bundle
from edgewarden.commands.train import train
from edgewarden.commands.training_options import App
from edgewarden.demo.device_config import DemoConfig
from edgewarden.demo.subscriber import show, subscriber
from firmware import keys
from firmware.atomic import new_folder
from firmware.bundle import read_bundle
from hw.errors import InputError

log = logging.getLogger(__name__)


def demo(
    app: App = "scalpel",
    seconds: Annotated[
        float | None,
        typer.Option(min=1, max=3600, metavar="N", help="Run for this long, repeating the stream."),
    ] = None,
) -> None:
    """Train on simulated data and run the real monitor on it. Needs no hardware or broker."""
    from platformdirs import user_cache_path

    from edgewarden.demo.broker import HOST, embedded_broker, free_port
    from training.applications import recipe_of

    recipe = recipe_of(app)
    kept = user_cache_path("edgewarden") / f"demo-{app}-{version('edgewarden')}"
    if not kept.exists():
        _build(app, kept)
    log.info("The demo's model and its report are in %s; delete that folder to train again.", kept)
    bundle = read_bundle(kept / "model.ewb")
    with tempfile.TemporaryDirectory() as scratch, embedded_broker() as port:
        folder = Path(scratch)
        stream = recipe.simulator.write_stream(folder, np.random.default_rng(1), seconds)
        faults = application_of(bundle).judge(bundle.manifest, DEFAULT_SITE).faults
        demo_config = DemoConfig(recipe.demo.sites, faults)
        console_port = free_port()
        shutil.copy(kept / "demo.pub", folder)
        config_path = folder / "device.toml"
        text = demo_config.as_toml(stream.name, f"mqtt://{HOST}:{port}", console_port)
        config_path.write_text(text, encoding="utf-8")
        config = load_config(config_path)
        flash(bundle.pack(), bundle.name, config, config.monitor)
        print(f"\nRunning on simulated input in real time, with a broker at {HOST}:{port}.")
        print(f"The console is at http://{HOST}:{console_port}/ for as long as it runs; see --seconds.")
        print(f"No pin is wired here. On a board: {demo_config.pin_legend()}.\n", flush=True)
        with subscriber(HOST, port, recipe.demo.commands(seconds), len(config.monitor)):
            _run_device(config_path)
        _keep(config.evidence_folder, kept / "evidence", "The evidence of each alarm:")
        records = plugin_named(app).records
        if records:
            _keep(config.state_dir / records.folder, kept / records.folder, f"The files of each {records.event_kind}:")


def _keep(saved: Path, kept: Path, heading: str) -> None:
    """Copy what the device has saved out of the scratch folder, and list it."""
    if not saved.exists():
        return
    shutil.rmtree(kept, ignore_errors=True)
    shutil.copytree(saved, kept)
    print(f"\n{heading}")
    for path in sorted(kept.rglob("*.*"), key=lambda path: path.stat().st_mtime):
        print(path)


def _build(app: str, kept: Path) -> None:
    from training.applications import recipe_of

    log.info("First start: making a model, which takes a few minutes.")
    # The commands' own results would name the scratch folder.
    with new_folder(kept) as folder, redirect_stdout(io.StringIO()):
        simulate(app, folder / "data")
        train(app, folder / "data", folder / "run", settings=list(recipe_of(app).demo.settings))
        private_key, _ = keys.generate(folder / "demo")
        quantize(folder / "run", folder / "model.ewb", private_key)
        shutil.rmtree(folder / "data")
    print(describe_bundle(read_bundle(kept / "model.ewb")))


def _run_device(config: Path) -> None:
    """Run the real command. Its events are shown as they come back from the broker, and its log as it is."""
    command = [sys.executable, "-m", "edgewarden", "run", "--config", config.name]
    with subprocess.Popen(
        command,
        cwd=config.parent,
        env=child_environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as device:
        try:
            for line in device.stderr or ():
                show("device", line.rstrip())
            device.wait()
        finally:
            device.terminate()
    if device.returncode:
        raise InputError("the demo's device stopped with the error above")
