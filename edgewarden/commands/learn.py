"""The `learn` command, which makes a baseline. It needs nothing from the `train` extra."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge_app.core.baseline.learning import DEFAULT_S, MAX_S, MIN_S
from edge_app.ipc.commands import Learn
from edgewarden.commands.devices import client_for
from edgewarden.commands.learn_from_files import learn_from_files
from edgewarden.commands.learn_on_device import cancel_learning, learn_on_running_device, learn_on_stopped_device
from edgewarden.commands.options import (
    PACKAGED_CONFIG,
    By,
    MonitorName,
    OptionalBroker,
    OptionalConfig,
    own_device,
    user_name,
)
from edgewarden.remote.board_client import BoardClient
from hw.errors import InputError


def learn(
    context: typer.Context,
    given: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT|DEVICE",
            help="With --out, sound files or folders of them. With --broker, a device's name. "
            "Without either, the device on this board learns.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="SITE.baseline", help="Where to write what INPUT gives.")] = None,
    add_to: Annotated[
        Path | None, typer.Option(metavar="OLD.baseline", help="Keep what this one holds. It may be --out too.")
    ] = None,
    channel: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=255, help="The files' channel, from 0. By default, the mean.")
    ] = None,
    config: OptionalConfig = None,
    broker: OptionalBroker = None,
    monitor: MonitorName = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help=f"How long a device listens. By default, {DEFAULT_S / 60:g}.")
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Add to the device's baseline, and keep what it holds.")] = False,
    despite_model: Annotated[
        bool, typer.Option("--despite-model", help="The machine works well, whatever the device's model hears.")
    ] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Only start the device's learning.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="End the device's learning, and change nothing.")] = False,
    by: By = None,
) -> None:
    """Learn a baseline: how one sensor's machine sounds when all is well.

    It learns from recordings, or has a device listen. On the board itself, the device need not be running. If the sound
    is too little or unfit, it says why, changes nothing, and exits with status 1.
    """
    source = context.get_parameter_source("broker")
    is_broker_typed = source is not None and source.name == "COMMANDLINE"
    names = given or []
    for_listening = {
        "--minutes": minutes is not None,
        "--add": add,
        "--despite-model": despite_model,
        "--no-wait": no_wait,
    }
    if out:
        for_device = {"--config": config, "--broker": is_broker_typed, "--monitor": monitor, "--cancel": cancel}
        _refuse(for_device | for_listening, "is for a device, and --out for recordings; choose one")
        if not names:
            raise InputError("name the recordings to learn from; for a device's baseline, see `baseline --export`")
        learn_from_files([Path(name) for name in names], out, add_to, channel, user_name(by))
        return
    _refuse({"--add-to": add_to, "--channel": channel is not None}, "is for recordings, and needs --out")
    if cancel:
        _refuse(for_listening, "has no use with --cancel")
    if not (names or config or PACKAGED_CONFIG.exists()):
        raise InputError("give recordings and --out, a DEVICE and --broker, or --config for the device on this board")
    pattern = monitor or "*"
    command = Learn.model_construct(monitor=pattern, seconds=_seconds(minutes), add=add, despite_model=despite_model)
    with closing(client_for(_device_among(names, broker, is_broker_typed), broker, config, by)) as client:
        if cancel:
            cancel_learning(client, pattern)
        elif isinstance(client, BoardClient) and not (no_wait or client.is_running):
            learn_on_stopped_device(own_device(config), command, user_name(by))
        else:
            learn_on_running_device(client, command, waits=not no_wait)


def _refuse(options: Mapping[str, object], why: str) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{name} {why}")


def _seconds(minutes: float | None) -> float:
    seconds = DEFAULT_S if minutes is None else 60 * minutes
    if seconds > MAX_S:
        raise InputError(f"--minutes: give at most {MAX_S / 60:g}")
    if not seconds >= MIN_S:  # which NaN is not
        raise InputError(f"--minutes: that is too little; it takes {MIN_S:g} s at the very least")
    return seconds


def _device_among(names: list[str], broker: str | None, is_broker_typed: bool) -> str | None:
    """A forgotten --out must not have a device of a folder's name replace its baseline."""
    if not names:
        return None
    if len(names) > 1 and is_broker_typed:
        raise InputError("name one device at a time")
    if len(names) > 1 or not broker or (Path(names[0]).exists() and not is_broker_typed):
        raise InputError(f"{names[0]}: give --out SITE.baseline if that is a recording, or --broker if it is a device")
    return names[0]
