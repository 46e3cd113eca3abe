"""Reaches one device: through the broker if it is named, and else on this board."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge_app.core.events import Payload
from edgewarden.commands.options import PACKAGED_CONFIG, broker_of, device_config, device_name, user_name
from edgewarden.remote.board_client import BoardClient
from edgewarden.remote.device_client import DeviceClient
from hw.errors import InputError

AnyDevice = Annotated[
    str | None,
    typer.Argument(metavar="[DEVICE]", help="The device's name on the broker. Without it, the device on this board."),
]
Client = BoardClient | DeviceClient


def client_for(
    device: str | None, broker: str | None, config: Path | None, by: str | None, topics: Sequence[str] = ()
) -> Client:
    if device is None:
        # With a broker at hand the name may have been forgotten, and the wrong machine must not be silenced.
        if not config and (broker or not PACKAGED_CONFIG.exists()):
            raise InputError("name the device, or give --config for the one on this board")
        return BoardClient(device_config(config), user_name(by))
    if config or not broker:
        raise InputError("DEVICE needs --broker, and takes no --config; for the device on this board, leave it out")
    return DeviceClient(broker_of(broker), device_name(device), topics, by)


def ask_device(
    device: str | None, broker: str | None, config: Path | None, command: Payload, by: str | None
) -> Payload:
    """Raises InputError for a refusal."""
    with closing(client_for(device, broker, config, by)) as client:
        return client.ask(command)
