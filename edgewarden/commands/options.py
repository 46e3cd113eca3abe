"""Arguments that several commands take, and what they stand for."""

import getpass
import os
import pwd
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hw.errors import InputError

if TYPE_CHECKING:  # `run` claims its fault pin before it loads these
    from edge_app.config.broker import Broker
    from edge_app.config.device import DeviceConfig

PACKAGED_CONFIG = Path("/etc/edgewarden/device.toml")
BROKER_VARIABLE = "EDGEWARDEN_BROKER"
_BROKER = typer.Option(
    "--broker",
    metavar="URL|FILE.toml",
    envvar=BROKER_VARIABLE,
    help="mqtts://HOST, or a file with an [mqtt] table as in device.toml, for a login or certificates.",
)

Model = Annotated[Path, typer.Argument(metavar="MODEL.ewb", help="A bundle from `quantize`.")]
ModelOrBaseline = Annotated[
    Path,
    typer.Argument(metavar="MODEL.ewb|SITE.baseline", help="A bundle from `quantize`, or a baseline from `learn`."),
]
BaselineBeside = Annotated[
    Path | None, typer.Option("--baseline", metavar="SITE.baseline", help="The sensor's baseline, beside the model.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OptionalConfig = Annotated[
    Path | None, typer.Option(metavar="device.toml", help=f"The device's config. By default, {PACKAGED_CONFIG}.")
]
MonitorName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which monitors, if the device has several; * stands for anything.")
]
Devices = Annotated[list[str] | None, typer.Option("--device", metavar="ID", help="A device's name. Repeatable.")]
Everyone = Annotated[bool, typer.Option("--all", help="Every device that the broker knows, and that it suits.")]
Device = Annotated[str, typer.Argument(metavar="DEVICE", help="The device's name, as in its device.toml.")]
Monitors = Annotated[str, typer.Option("--monitor", metavar="NAME", help="Which monitors; * stands for anything.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who you are; by default, your login.")]
BrokerOption = Annotated[str, _BROKER]
OptionalBroker = Annotated[str | None, _BROKER]


def config_path(config: Path | None) -> Path:
    if config is None and not PACKAGED_CONFIG.parent.exists():
        raise InputError(f"there is no {PACKAGED_CONFIG}; give --config")
    return config or PACKAGED_CONFIG


def device_config(config: Path | None) -> "DeviceConfig":
    from edge_app.config.device import load_config

    return load_config(config_path(config))


def own_device(config: Path | None) -> "DeviceConfig":
    """Under sudo, this process becomes the state folder's owner, so that it leaves nothing that is root's alone."""
    device = device_config(config)
    if os.geteuid() == 0 and device.state_dir.exists():
        _become_owner_of(device.state_dir)
    return device


def _become_owner_of(folder: Path) -> None:
    owner_id = folder.stat().st_uid
    account = next((each for each in pwd.getpwall() if each.pw_uid == owner_id), None)
    if account and owner_id != 0:
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)


def user_name(by: str | None) -> str:
    """Who is at this shell, unless --by says."""
    import re

    from firmware.signed import PLAIN_TEXT

    name = by or os.environ.get("SUDO_USER") or getpass.getuser()
    if not re.fullmatch(PLAIN_TEXT, name):
        raise InputError("--by: give a short name, with no control characters")
    return name


def broker_of(given: str) -> "Broker":
    from edge_app.config.broker import Broker
    from edge_app.config.device import MqttConfig
    from edge_app.config.loading import load_toml, validate

    if "://" in given:
        return validate(Broker, {"url": given}, "--broker")
    if not Path(given).is_file():
        raise InputError("--broker: give a URL such as mqtts://HOST, or a file with an [mqtt] table")
    table = load_toml(Path(given)).get("mqtt")
    if not isinstance(table, dict):
        raise InputError(f"{given}: has no [mqtt] table; add one with the broker's url")
    return validate(MqttConfig, table, given, context=Path(given).absolute().parent)


def device_name(given: str) -> str:
    from edge_app.config.monitor import checked_name

    try:
        return checked_name(given)
    except ValueError as error:
        raise InputError(str(error)) from error
