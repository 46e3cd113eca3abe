"""The lock by which one process at a time has a state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from firmware.atomic import make_folder
from hw.errors import InputError


class InUseError(InputError):
    """Another process has the device."""


@contextmanager
def claim_state(state_dir: Path) -> Iterator[None]:
    """Have the state folder for this process alone."""
    make_folder(state_dir)
    with opened_folder(state_dir) as folder:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InUseError(f"{state_dir}: another `edgewarden run` or `flash` is using it; let that end") from error
        yield


@contextmanager
def opened_folder(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)
