"""One line for each mistake that a user can make."""

import typer

from firmware.errors import FirmwareError
from hw.errors import InputError

PROBLEMS = (typer.TyperException, InputError, FirmwareError, OSError, ModuleNotFoundError)
_DEVICE_MODULES = ("alsaaudio", "gpiod")


def one_line(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        problem = f"{error.format_message()} See --help."
    elif isinstance(error, OSError) and error.filename:
        problem = f"{error.filename}: {error.strerror}"
    elif isinstance(error, ModuleNotFoundError):
        extra = "device" if error.name in _DEVICE_MODULES else "train"
        problem = f"{error.name} is not installed; install Edgewarden with its `{extra}` extra"
    else:
        problem = str(error)
    return " ".join(problem.splitlines())
