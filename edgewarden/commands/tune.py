"""The `tune` command, which shows, previews and sets how readily a device's monitors alarm."""

import json
from typing import Annotated

import typer

from edge_app.core.dial import SENSITIVITIES
from edge_app.core.events import Payload
from edgewarden.commands.devices import AnyDevice, ask_device
from edgewarden.commands.options import AsJson, By, Monitors, OptionalBroker, OptionalConfig
from edgewarden.printable import printable
from edgewarden.units import counted, duration

_LONGEST_LINE = 1000


def tune(
    device: AnyDevice = None,
    broker: OptionalBroker = None,
    config: OptionalConfig = None,
    monitor: Monitors = "*",
    sensitivity: Annotated[
        int | None, typer.Option(metavar="1..9", help="1 is the calmest, and 5 is the model's own rule.")
    ] = None,
    confirm_ms: Annotated[
        int | None, typer.Option(metavar="N", help="How long a fault must last before it raises an alarm.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the settings of device.toml.")] = False,
    preview: Annotated[
        bool, typer.Option("--preview", help="Change nothing, and count the alarms that the last day would have had.")
    ] = False,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Set how readily a device's monitors alarm.

    A change takes effect at once, and outlasts restarts and new models. With no change given, it shows the settings.
    """
    command = {
        "command": "preview" if preview else "tune",
        "monitor": monitor,
        "sensitivity": sensitivity,
        "confirm_ms": confirm_ms,
        "reset": reset,
    }
    answers = ask_device(device, broker, config, command, by)["previews" if preview else "dials"]
    if as_json:
        print(json.dumps(answers))
        return
    for name, answer in answers.items():
        first, *others = _preview_lines(answer) if preview else _dial_lines(answer)
        for line in (f"{name}: {first}", *(f"  {other}" for other in others)):
            print(printable(line, _LONGEST_LINE))


def _setting_text(setting: Payload) -> str:
    confirmation = "" if setting["confirm_ms"] is None else f", confirm_ms {setting['confirm_ms']}"
    return f"sensitivity {setting['sensitivity']}{confirmation}"


def _dial_lines(dial: Payload) -> list[str]:
    lines = [_setting_text(dial)]
    if _setting_text(dial["configured"]) != lines[0]:
        lines[0] += f" (device.toml has {_setting_text(dial['configured'])})"
    if dial["threshold"] is not None:
        wait = f" for {dial['confirmation_ms']} ms" if dial["confirmation_ms"] else ""
        lines.append(f"An alarm needs a score of {dial['threshold']:.3f}{wait}.")
    return lines


def _preview_lines(preview: Payload) -> list[str]:
    if not (preview["hours"] or preview["alarms"]):
        return ["has no scores yet to try a setting on."]
    alarms = counted(preview["alarms"], "alarm")
    counts = preview["by_sensitivity"]
    width = len(str(max(counts))) + 2
    lines = [
        f"{_setting_text(preview)} would have raised {alarms} in {duration(3600 * preview['hours'])} of scores.",
        "Sensitivity" + "".join(f"{each:>{width}}" for each in SENSITIVITIES),
        "Alarms     " + "".join(f"{count:>{width}}" for count in counts),
    ]
    if preview["times"]:
        lines.append(f"The latest: {', '.join(preview['times'][-3:])}")
    return lines
