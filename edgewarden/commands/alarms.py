"""The commands with which a crew answers a device's alarms, through the broker or on the board."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.devices import AnyDevice, ask_device
from edgewarden.commands.options import (
    BrokerOption,
    By,
    Device,
    Monitors,
    OptionalBroker,
    OptionalConfig,
    broker_of,
    device_name,
)
from edgewarden.printable import printable
from edgewarden.remote.device_client import DeviceClient
from firmware.atomic import write_file

End = Annotated[bool, typer.Option("--end", help="End it now.")]


def ack(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    by: By = None,
) -> None:
    """Acknowledge a device's alarms, which silences its horn."""
    acknowledged = ask_device(device, broker, config, {"command": "ack", "monitor": monitor}, by).get("monitors")
    print(f"Acknowledged: {_listed(acknowledged)}." if acknowledged else "No alarm waited to be acknowledged.")


def shelve(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    minutes: Annotated[float, typer.Option(metavar="N", help="For how long. The device may grant fewer.")] = 30.0,
    monitor: Monitors = "*",
    by: By = None,
    end: End = False,
) -> None:
    """Keep the horn off for a while. Pins and events go on."""
    if end:
        reply = ask_device(device, broker, config, {"command": "unshelve", "monitor": monitor}, by)
        print(f"No longer shelved: {_listed(reply.get('monitors'))}.")
    else:
        reply = ask_device(
            device, broker, config, {"command": "shelve", "seconds": 60 * minutes, "monitor": monitor}, by
        )
        granted = [f"{name} for {seconds / 60:g} minutes" for name, seconds in reply["seconds"].items()]
        print(f"Shelved: {_listed(granted)}.")


def reset(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    by: By = None,
) -> None:
    """Forget a device's alarms, for a new case or shift.

    A fault that is still there alarms again.
    """
    reply = ask_device(device, broker, config, {"command": "reset", "monitor": monitor}, by)
    print(f"Reset: {_listed(reply.get('monitors'))}.")


def standby(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    by: By = None,
    end: End = False,
) -> None:
    """Tell a device that its machine is off."""
    reply = ask_device(device, broker, config, {"command": "running" if end else "standby", "monitor": monitor}, by)
    print(f"{'Out of' if end else 'In'} standby: {_listed(reply.get('monitors'))}.")


def evidence(
    device: Device,
    evidence_id: Annotated[str, typer.Argument(metavar="ID", help="The field `evidence` of an alarm.")],
    broker: BrokerOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the files.")] = Path(),
) -> None:
    """Fetch an alarm's evidence from its device."""
    with closing(DeviceClient(broker_of(broker), device_name(device), ["evidence"])) as client:
        files = client.evidence(evidence_id)
    for name, content in files.items():
        write_file(out / name, content, mode=0o640)
        print(out / name)


def _listed(names: list[str] | None) -> str:
    return ", ".join(map(printable, names or ()))
