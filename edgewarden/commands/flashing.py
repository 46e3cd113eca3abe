"""The commands that change a device's model or keys: on the board itself, or for a fleet through the broker."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from edge_app.service.updates import local
from edgewarden.commands.options import (
    BROKER_VARIABLE,
    BrokerOption,
    Devices,
    Everyone,
    Model,
    MonitorName,
    OptionalBroker,
    OptionalConfig,
    broker_of,
    device_name,
    own_device,
)
from edgewarden.fleet.broker_client import BrokerClient
from edgewarden.fleet.campaign import Broadcast, Campaign
from edgewarden.fleet.progress import describe, follow, tally, unfinished
from edgewarden.fleet.reports import Progress, Report
from edgewarden.fleet.rollout import Rollout, RolloutOptions
from edgewarden.printable import printable
from firmware import keys
from firmware.bundle import read_bytes, unpack
from hw.errors import InputError

Key = Annotated[Path | None, typer.Option(metavar="NAME.key", help="Signs the command. The devices must trust it.")]
Wait = Annotated[float, typer.Option(min=0, metavar="MINUTES", help="How long to follow the devices.")]


def flash(
    model: Model,
    config: OptionalConfig = None,
    monitor: MonitorName = None,
    repurpose: Annotated[bool, typer.Option("--repurpose", help="On the device: allow another application.")] = False,
    broker: OptionalBroker = None,
    key: Key = None,
    devices: Devices = None,
    everyone: Everyone = False,
    first: Annotated[int, typer.Option(min=0, metavar="N", help="How many devices try it before the rest.")] = 3,
    downgrade: Annotated[bool, typer.Option("--downgrade", help="Allow an older version over MQTT.")] = False,
    more_alarms: Annotated[bool, typer.Option("--more-alarms", help="Go on even if it alarms far more.")] = False,
    wait: Wait = 60,
) -> None:
    """Install a bundle on this device, or with --device or --all on a fleet."""
    data = read_bytes(model)
    if not _is_for_fleet(config, broker, key, devices, everyone):
        device = own_device(config)
        chosen = device.choose_monitors(monitor)
        is_running = local.flash(data, str(model), device, chosen, repurpose)
        names = ", ".join(f"'{each.name}'" for each in chosen)
        when = "The running device switches as soon as no alarm stands." if is_running else "It runs at the next start."
        noun = "monitors" if len(chosen) > 1 else "monitor"
        print(f"Flashed {model} to {noun} {names} of {device.device}. {when}")
        return
    if repurpose:
        raise InputError("--repurpose works on the device alone, since its device.toml has to change too")
    bundle = unpack(data, str(model))
    if bundle.signature is None:
        raise InputError(f"{model}: not signed; run `edgewarden sign` with a key that the devices trust")
    manifest = bundle.manifest
    options = RolloutOptions(monitor or "*", first, downgrade, more_alarms)
    with _client(broker, key, devices, everyone) as client:
        targets = _targets(client, devices, options.monitor, manifest.application)
        undo = f"`edgewarden rollback --all --from {shlex.quote(manifest.model_version)}`"
        advice = f"Devices that have it keep it until {undo}; --more-alarms allows for a model that should alarm more"
        _follow_to_end(client, Rollout(client, data, manifest, targets, options), wait, advice)


def rollback(
    config: OptionalConfig = None,
    monitor: MonitorName = None,
    model: Annotated[
        str | None, typer.Option("--from", metavar="VERSION", help="Only where this model version runs.")
    ] = None,
    broker: OptionalBroker = None,
    key: Key = None,
    devices: Devices = None,
    everyone: Everyone = False,
    wait: Wait = 5,
) -> None:
    """Go back to the model before, on this device or with --device or --all on a fleet."""
    if not _is_for_fleet(config, broker, key, devices, everyone):
        device = own_device(config)
        versions = local.roll_back(device, device.choose_monitors(monitor), model)
        if not versions:
            raise InputError(f"no monitor of {device.device} has model {model}; `edgewarden doctor` shows theirs")
        for name, version in versions.items():
            print(f"Monitor '{name}' goes back to model {version}.")
        return
    if everyone and not model:
        raise InputError("--all needs --from VERSION, or devices that never got the bad model would go back too")
    pattern = monitor or "*"

    def effect(report: Report) -> Progress:
        if any(each.stage == "waiting" for each in report.matching(pattern)):
            return Progress("waiting", "for input")
        return Progress("done", ", ".join(sorted({each.model for each in report.matching(pattern) if each.model})))

    with _client(broker, key, devices, everyone) as client:
        fields = {"command": "rollback", "monitor": pattern, "model": model}
        subject = f"rollback {pattern} {model}"
        sequences = {device: client.send(device, subject, **fields) for device in _targets(client, devices, pattern)}
        _follow_to_end(client, Broadcast(client, sequences, effect), wait)


def rotate(
    new_key: Annotated[Path, typer.Argument(metavar="NEW.key", help="The new private key, to show that you hold it.")],
    broker: BrokerOption,
    key: Key = None,
    devices: Devices = None,
    everyone: Everyone = False,
    wait: Wait = 5,
) -> None:
    """Make devices trust a new key in place of the one that signs this command."""
    successor = keys.load_private(new_key).public_key()

    def effect(report: Report) -> Progress:
        is_trusted = keys.fingerprint(successor) in report.keys
        return Progress("done") if is_trusted else Progress("refused", "it does not trust the new key")

    with _client(broker, key, devices, everyone) as client:
        key_hex = successor.public_bytes_raw().hex()
        sequences = {}
        for device in _targets(client, devices, "*"):
            report = client.reports[device]
            has_rotated = effect(report).stage == "done" and client.fingerprint not in report.keys
            if has_rotated:
                sequences[device] = 0
            else:
                sequences[device] = client.send(device, f"rotate {key_hex}", command="rotate", new_key=key_hex)
        _follow_to_end(client, Broadcast(client, sequences, effect), wait)


def _is_for_fleet(
    config: Path | None, broker: str | None, key: Path | None, devices: list[str] | None, everyone: bool
) -> bool:
    is_broker_typed = broker != os.environ.get(BROKER_VARIABLE)
    is_for_fleet = bool(is_broker_typed or key or devices or everyone)
    if is_for_fleet and config:
        raise InputError("--config means this device, and --broker, --key, --device and --all mean a fleet; choose one")
    return is_for_fleet


@contextmanager
def _client(broker: str | None, key: Path | None, devices: list[str] | None, everyone: bool) -> Iterator[BrokerClient]:
    if not broker or not key or bool(devices) == everyone:
        raise InputError("a fleet needs --broker, --key, and either --device or --all")
    with closing(BrokerClient(broker_of(broker), keys.load_private(key))) as client:
        yield client


def _targets(client: BrokerClient, named: list[str] | None, pattern: str, application: str | None = None) -> list[str]:
    if named:
        return list(dict.fromkeys(map(device_name, named)))
    too_old = sorted(name for name, status in client.statuses.items() if status and not client.reports[name].monitors)
    if too_old:
        print(f"Left out, since their software is too old for it: {printable(', '.join(too_old), 2000)}")
    found = sorted(name for name, report in client.reports.items() if report.matching(pattern, application))
    new = sorted(name for name, report in client.reports.items() if name not in found and report.matching(pattern, ""))
    if new:
        print(f"Left out, since only --device gives them a first model: {printable(', '.join(new), 2000)}")
    if not found:
        wanted = f"{application} monitor" if application else "monitor"
        raise InputError(f"the broker knows no device with a {wanted} '{pattern}'; see `edgewarden watch`")
    return found


def _follow_to_end(client: BrokerClient, campaign: Campaign, wait_minutes: float, advice: str = "") -> None:
    by_device = follow(client, campaign, 60 * wait_minutes)
    for device, progress in by_device.items():
        if progress.stage != "queued":
            print(describe(device, progress))
    print(f"Devices: {tally(by_device)}.")
    stages = [progress.stage for progress in by_device.values()]
    if campaign.stopped_by:
        raise InputError(f"the rollout has stopped: {printable(campaign.stopped_by, 500)}. {advice}")
    if "offline" in stages:
        print("Those that are offline get it when they come online.")
    if waiting := unfinished(by_device):
        on_probation = f", {stages.count('probation')} of them still on probation" if "probation" in stages else ""
        raise InputError(f"{len(waiting)} devices were not through after --wait{on_probation}; run this again to go on")
    if "refused" in stages:
        raise InputError(f"{stages.count('refused')} of {len(stages)} devices refused; the causes are above")
