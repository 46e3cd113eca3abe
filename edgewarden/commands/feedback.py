"""The commands that turn the crews' verdicts into training data."""

import logging
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge_app.config.device import DeviceConfig
from edge_app.core.applications import plugins
from edge_app.service import marks
from edgewarden.commands.options import (
    BrokerOption,
    By,
    Device,
    Devices,
    Everyone,
    Monitors,
    OptionalBroker,
    OptionalConfig,
    broker_of,
    device_config,
    device_name,
)
from edgewarden.commands.training_options import App
from edgewarden.printable import printable
from edgewarden.remote.device_client import DeviceClient
from edgewarden.remote.session import Session
from firmware.atomic import new_folder
from hw.errors import InputError
from training.collected import CollectedSet
from training.evidence import NotUsableError

_STATUS_WAIT_S = 2.0
_LONGEST_WARNING = 500
log = logging.getLogger(__name__)

Marked = Iterator[tuple[str, str, dict[str, bytes]]]  # a device, an evidence's id and its files


def mark(
    device: Device,
    broker: BrokerOption,
    is_right: Annotated[bool, typer.Option("--right/--wrong", help="Was there a fault?", show_default=False)],
    event: Annotated[str | None, typer.Option(metavar="ID", help="The alarm's id; by default, the latest.")] = None,
    label: Annotated[str | None, typer.Option(metavar="NAME", help="What it really was, if you know.")] = None,
    new_label: Annotated[bool, typer.Option("--new-label", help="The label is a class that the model lacks.")] = False,
    monitor: Monitors = "*",
    by: By = None,
) -> None:
    """Say whether an alarm was right or wrong, so that the next model can learn from it."""
    verdict = "right" if is_right else "wrong"
    command = {"command": "mark", "monitor": monitor, "event": event, "verdict": verdict, "label": label}
    with closing(DeviceClient(broker_of(broker), device_name(device), by=by)) as client:
        reply = client.ask(command | {"new_label": new_label or None})
    warning = printable(reply.get("warning", ""), _LONGEST_WARNING)
    print(f"Marked alarm {printable(reply.get('event'))} as {verdict}. {warning}".strip())


def collect(
    app: App,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    config: OptionalConfig = None,
    broker: OptionalBroker = None,
    devices: Devices = None,
    everyone: Everyone = False,
    monitor: Monitors = "*",
) -> None:
    """Gather the marked alarms of this device, or with --device or --all of others, as a labelled set."""
    if app not in plugins():
        raise InputError(f"there is no application '{app}'; choose among {', '.join(plugins())}")
    if (devices or everyone) and (config or not broker):
        raise InputError("--device and --all need --broker, and take no --config")
    failures: list[str] = []
    if broker and (devices or everyone):
        marked = _from_fleet(broker, devices or _online_devices(broker, failures), monitor, failures)
    else:
        marked = _from_here(device_config(config), monitor)
    with new_folder(out) as folder:
        collected = CollectedSet(app, folder)
        left_out = Counter[str]()
        for device, evidence_id, files in marked:
            try:
                collected.add(evidence_id, files)
            except NotUsableError as error:
                left_out[f"{device}: {error}"] += 1
        for failure in failures:
            log.warning("%s", failure)
        for reason, count in left_out.items():
            log.warning("Left out %d from %s", count, reason)
        if not collected.marks:
            raise InputError(
                f"no marked {app} alarm has evidence to learn from; mark some in the console or with `mark`"
            )
        collected.finish()
    verdicts = Counter(each.verdict for each in collected.marks)
    print(f"Collected {verdicts['wrong']} wrong and {verdicts['right']} right alarms in {out}.")
    print(f"Next: edgewarden train {app} {shlex.quote(str(out))} --init RUN --out NEW_RUN")


def _from_here(config: DeviceConfig, pattern: str) -> Marked:
    for monitor in config.match_monitors(pattern):
        folder = config.evidence_folder / monitor.name
        for evidence_id in sorted({path.name.partition(".")[0] for path in folder.glob(f"*{marks.SUFFIX}")}):
            yield config.device, evidence_id, {path.name: path.read_bytes() for path in folder.glob(f"{evidence_id}.*")}


def _from_fleet(broker: str, devices: list[str], pattern: str, failures: list[str]) -> Marked:
    """One device's trouble does not cost the others' evidence."""
    for device in devices:
        try:
            with closing(DeviceClient(broker_of(broker), device_name(device), ["evidence"])) as client:
                for evidence_id in client.marked(pattern):
                    yield device, evidence_id, client.evidence(evidence_id)
        except InputError as error:
            failures.append(str(error))


def _online_devices(broker: str, failures: list[str]) -> list[str]:
    with closing(Session(broker_of(broker), ["edgewarden/+/status"])) as session:
        statuses = {message.levels[0]: message.payload.get("status") for message in session.messages(_STATUS_WAIT_S)}
    failures += [f"{printable(device)}: is offline" for device, status in statuses.items() if status == "offline"]
    return sorted(device for device, status in statuses.items() if status == "online")
