"""The `edgewarden` command: its subcommands, and one line for each mistake."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from edgewarden import crew, demo, device, doctor, feedback, flashing, record, scanpath, workstation
from firmware.errors import FirmwareError
from hw.errors import InputError

_DEVICE_MODULES = ("alsaaudio", "gpiod")
_COMMANDS = (
    demo.demo,
    workstation.simulate,
    record.record,
    workstation.train,
    workstation.quantize,
    workstation.evaluate,
    workstation.inspect,
    workstation.keygen,
    workstation.sign,
    flashing.flash,
    flashing.rollback,
    flashing.rotate,
    doctor.doctor,
    device.run,
    device.replay,
    device.bench,
    crew.watch,
    crew.ack,
    crew.shelve,
    crew.reset,
    crew.standby,
    crew.evidence,
    feedback.mark,
    feedback.collect,
    scanpath.scanpath,
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in _COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn recordings of a machine into an alarm device."""
    if context.invoked_subcommand is None:
        print(version("edgewarden") if show_version else context.get_help())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the locale cannot show must not stop a device
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("edgewarden", "quantize", "training", "edge_app"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        sys.exit(app(prog_name="edgewarden", standalone_mode=False))
    except typer.TyperException as error:
        problem = f"{error.format_message()} See --help."
    except (InputError, FirmwareError) as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        extra = "device" if error.name in _DEVICE_MODULES else "train"
        problem = f"{error.name} is not installed; install Edgewarden with its `{extra}` extra"
    sys.exit(f"edgewarden: {' '.join(problem.splitlines())}")
