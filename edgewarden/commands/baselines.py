"""The commands that show and change a device's baselines, through the broker or on the board."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated, cast

import typer

from edge_app.core.baseline.record import SUFFIX, parse_baseline, read_baseline
from edge_app.core.payloads import BaselineReport
from edge_app.service import local_baselines
from edgewarden.commands.devices import AnyDevice, Client, ask_device, client_for
from edgewarden.commands.options import AsJson, By, Monitors, OptionalBroker, OptionalConfig, own_device, user_name
from edgewarden.commands.outputs import check_baseline_path
from edgewarden.commands.text.baselines import describe_contents, describe_monitor_baseline
from edgewarden.printable import printable
from edgewarden.remote.board_client import BoardClient
from firmware.atomic import write_file
from hw.errors import InputError

_LONGEST_LINE = 2000


def baseline(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Say that the machine was healthy while a provisional one was learnt.")
    ] = False,
    export: Annotated[Path | None, typer.Option(metavar="SITE.baseline", help="Save one monitor's baseline.")] = None,
    restore: Annotated[
        Path | None, typer.Option(metavar="SITE.baseline", help="On the board: give one monitor this baseline.")
    ] = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Show, confirm, export or restore a device's baselines.

    On the board itself, the device need not be running.
    """
    if sum(map(bool, (confirm, export, restore))) > 1:
        raise InputError("give only one of --confirm, --export and --restore")
    if restore and device:
        raise InputError("--restore works on the board alone; copy the file there, and leave DEVICE out")
    if export:
        check_baseline_path(export)
    done = ""
    with closing(client_for(device, broker, config, by, ["evidence"] if export else [])) as client:
        if export:
            write_file(export, _exported(client, monitor))
            done = f"Saved {export}."
        elif restore:
            restored = read_baseline(restore)  # before this process becomes the device's user
            local_baselines.restore(own_device(config), monitor, restored, restore.name, user_name(by))
            done = f"Restored {restore}."
        elif confirm:
            if isinstance(client, BoardClient) and not client.is_running:
                names = local_baselines.confirm(own_device(config), monitor, user_name(by))
            else:
                names = client.ask({"command": "confirm_baseline", "monitor": monitor})["monitors"]
            done = f"Confirmed: {', '.join(names)}." if names else "No baseline waited to be confirmed."
        reports = _reports(client, monitor)
    if as_json:
        print(json.dumps(reports))
        return
    if done:
        print(printable(done, _LONGEST_LINE))
    print("\n\n".join(describe_monitor_baseline(name, report) for name, report in reports.items()))


def normal(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    event: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The alarm's id, or an addition's. By default, the active or latest one."),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take an addition out of the baseline again.")] = False,
    by: By = None,
) -> None:
    """Say "This is normal" of an `unusual` alarm.

    Its sound is added to the baseline at once, and the alarm ends if the machine still sounds like that.
    """
    command = {"command": "undo_normal" if undo else "normal", "monitor": monitor, "event": event}
    reply = ask_device(device, broker, config, command, by)
    done = f"Took out addition {reply['event']}." if undo else f"Added the sound of alarm {reply['event']}."
    for name, report in reply["baselines"].items():
        print(printable(f"{name}: {done} The baseline holds {describe_contents(report)}.", _LONGEST_LINE))
    if not undo:
        print("--undo takes it out again.")


def _reports(client: Client, pattern: str) -> dict[str, BaselineReport]:
    if isinstance(client, BoardClient) and not client.is_running:
        return local_baselines.reports(client.config, pattern)
    return cast(dict[str, BaselineReport], client.ask({"command": "baseline", "monitor": pattern})["baselines"])


def _exported(client: Client, pattern: str) -> bytes:
    if isinstance(client, BoardClient):
        return local_baselines.stored(client.config, pattern).to_bytes()
    evidence_id = client.ask({"command": "export_baseline", "monitor": pattern})["evidence"]
    content = client.evidence(evidence_id).get(f"{evidence_id}{SUFFIX}", b"")
    return parse_baseline(content, "what the device sent").to_bytes()
