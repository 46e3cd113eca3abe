"""The `edgewarden` command: its subcommands, and one line for each mistake."""

import io
import logging
import os
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated

import typer

from firmware.errors import FirmwareError
from hw.errors import InputError

_DEVICE_MODULES = ("alsaaudio", "gpiod")
# Each command's module. Only the one that is called is imported: a monitor has no memory to spare for the others.
_COMMANDS = {
    "demo": "demo",
    "simulate": "workstation",
    "record": "record",
    **dict.fromkeys(("train", "quantize", "evaluate", "inspect", "keygen", "sign"), "workstation"),
    **dict.fromkeys(("flash", "rollback", "rotate"), "flashing"),
    "doctor": "doctor",
    **dict.fromkeys(("run", "replay", "bench"), "device"),
    **dict.fromkeys(("watch", "ack", "shelve", "reset", "standby", "evidence"), "crew"),
    **dict.fromkeys(("mark", "collect"), "feedback"),
    "scanpath": "scanpath",
}


def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn recordings of a machine into an alarm device."""
    if context.invoked_subcommand is None:
        print(version("edgewarden") if show_version else context.get_help())


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command()(resolve_name(f"edgewarden.{_COMMANDS[name]}:{name}"))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the locale cannot show must not stop a device
        sys.stdout.reconfigure(errors="backslashreplace")
    # Before NumPy loads. Its products here are small, and its own threads would spin on the cores that steps need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("edgewarden", "quantize", "training", "edge_app"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        sys.exit(_app(sys.argv[1:])(prog_name="edgewarden", standalone_mode=False))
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
