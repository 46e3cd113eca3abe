"""The `doctor` command."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

import typer

from edge_app.config.device import DeviceConfig
from edge_app.doctor.board import check_board
from edge_app.doctor.device import check_device, pulse
from edge_app.doctor.finding import Finding
from edgewarden.commands.options import PACKAGED_CONFIG, AsJson, OptionalConfig, own_device
from edgewarden.remote.session import Session
from hw.errors import InputError


def doctor(
    config: OptionalConfig = None,
    with_pulses: Annotated[bool, typer.Option("--pulse", help="Then turn each output on for a second.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check this board and its device.toml, and say how to mend what is wrong."""
    device, findings = None, []
    try:
        device = own_device(config)
    except InputError as error:
        findings.append(Finding("config", "problem" if config or PACKAGED_CONFIG.exists() else "warning", str(error)))
    except OSError as error:
        findings.append(Finding("config", "problem", f"{error.filename}: {error.strerror}; try sudo, or --config"))
    found = []
    for finding in _findings(findings, device):
        found.append(finding)
        if not as_json:
            print(f"{finding.level:8} {finding.subject:12} {finding.text}", flush=True)
    if as_json:
        print(json.dumps([finding._asdict() for finding in found]))
    if with_pulses and device:
        for pin in pulse(device):
            typer.echo(f"{pin} is active now", err=True)
    if problems := sum(finding.level == "problem" for finding in found):
        raise InputError(f"doctor found {problems} problem{'s' * (problems > 1)}")


def _findings(of_config: list[Finding], device: DeviceConfig | None) -> Iterator[Finding]:
    yield from check_board()
    yield from of_config
    if device:
        yield from check_device(device)
        yield _broker(device)


def _broker(device: DeviceConfig) -> Finding:
    if device.mqtt is None:
        return Finding("broker", "ok", "none is set, so events stay on this board")
    try:
        with closing(Session(device.mqtt, [f"edgewarden/{device.device}/command"])):
            return Finding("broker", "ok", f"{device.mqtt.url} accepts this device's login")
    except (InputError, OSError) as error:
        return Finding("broker", "problem", str(error))
