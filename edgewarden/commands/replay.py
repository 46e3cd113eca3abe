"""The `replay` command. It needs nothing from the `train` extra."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge_app.apps.rivets.records import save_plate
from edge_app.config.device import load_config
from edge_app.core.events import Payload
from edge_app.core.monitor import Monitor
from edge_app.core.site import ANYWHERE
from edge_app.offline import replay as replaying
from edge_app.offline.label_track import LabelTrack
from edge_app.system.clock import Clock
from edgewarden.commands.options import AsJson, Model, MonitorName
from edgewarden.commands.text.events import describe_event
from firmware.atomic import write_file
from firmware.bundle import read_bundle
from hw.errors import InputError


def replay(
    model: Model,
    recording: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A recording: sound, a scan, a video, an image or a folder of images."),
    ],
    config: Annotated[
        Path | None, typer.Option(metavar="device.toml", help="Take the names and the monitor's settings from it.")
    ] = None,
    monitor: MonitorName = None,
    frames: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each alarm's frame here, with its boxes.")
    ] = None,
    plates: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each plate's map and table here.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="TRACK.txt", help="Save the stretches in alarm as an Audacity label track.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the events that a device would raise on a recording, at full speed."""
    bundle = read_bundle(model)
    device_name, sites = "replay", {bundle.manifest.application: ANYWHERE}
    if config:
        device = load_config(config)
        chosen = device.match_monitors(monitor or "*")
        if len({each.source for each in chosen}) > 1:
            names = ", ".join(each.name for each in chosen)
            raise InputError(f"{config}: {names} do not share a source; name those of one source with --monitor")
        for each in chosen:
            each.check_fits(bundle)
        device_name, sites = device.device, {each.name: each for each in chosen}
    clock, monitors = Clock(), {name: Monitor(bundle, site) for name, site in sites.items()}
    if labels and labels.exists():
        raise InputError(f"{labels}: already exists, and may hold names that you gave; remove it or choose another")
    if labels and len(monitors) > 1:
        raise InputError("--labels: a track is for one monitor; name it with --monitor")
    stretches = LabelTrack(next(iter(monitors.values())))
    for name, step in replaying.replay(monitors, recording):
        if labels:
            stretches.follow(step.at_s)
        for event in step.events:
            payload = event.stamp(device_name, name, bundle.manifest.model_version, clock.now())
            _print_event(payload, as_json)
            if plates and event.kind == "plate":
                save_plate(payload, plates)
        evidence = next((event.evidence for event in step.events if event.evidence), None)
        if frames and evidence:
            write_file(frames / f"{recording.stem}-{step.at_s:09.3f}s.jpg", evidence.files(with_sound=False)[".jpg"])
    if labels:
        write_file(labels, stretches.track().encode())


def _print_event(event: Payload, as_json: bool) -> None:
    print(json.dumps(event) if as_json else describe_event(event), flush=True)
