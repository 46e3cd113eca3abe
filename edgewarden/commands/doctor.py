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
from edgewarden.units import counted
from hw.errors import InputError


def doctor(
    config: OptionalConfig = None,
    with_pulses: Annotated[bool, typer.Option("--pulse", help="Then turn each output on for a second.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check this board and its device.toml, and say how to mend what is wrong."""
    device = None
    config_findings = []
    try:
        device = own_device(config)
    except InputError as error:
        is_expected = config or PACKAGED_CONFIG.exists()
        config_findings.append(Finding("config", "problem" if is_expected else "warning", str(error)))
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}; try sudo, or --config"
        config_findings.append(Finding("config", "problem", problem))
    found = []
    for finding in _findings(config_findings, device):
        found.append(finding)
        if not as_json:
            print(f"{finding.level:8} {finding.subject:12} {finding.text}", flush=True)
    if as_json:
        print(json.dumps([finding._asdict() for finding in found]))
    if with_pulses and device:
        for pin in pulse(device):
            typer.echo(f"{pin} is active now", err=True)
    problems = sum(finding.level == "problem" for finding in found)
    if problems:
        raise InputError(f"doctor found {counted(problems, 'problem')}")


def _findings(config_findings: list[Finding], device: DeviceConfig | None) -> Iterator[Finding]:
    yield from check_board()
    yield from config_findings
    if device:
        yield from check_device(device)
        yield _check_broker(device)


def _check_broker(device: DeviceConfig) -> Finding:
    if device.mqtt is None:
        return Finding("broker", "ok", "none is set, so events stay on this board")
    try:
        with closing(Session(device.mqtt, [f"edgewarden/{device.device}/command"])):
            return Finding("broker", "ok", f"{device.mqtt.url} accepts this device's login")
    except (InputError, OSError) as error:
        return Finding("broker", "problem", str(error))
