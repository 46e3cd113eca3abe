"""Output that appears whole or not at all, even if the power is pulled."""

import fcntl
import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from firmware.errors import FirmwareError


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    make_folder(path.parent)
    staged = _staging_path(path)
    try:
        with os.fdopen(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise FirmwareError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        staged.unlink(missing_ok=True)
    sync_folder(path.parent)


def make_folder(path: Path) -> None:
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for folder in missing:
        sync_folder(folder.parent)


def sync_folder(path: Path) -> None:
    """A new name lasts only once its folder is on the disk."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_leftovers(folder: Path) -> None:
    """Deletes the partial files of writes that were killed."""
    for path in folder.glob(".*.partial"):
        path.unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` if the block succeeds. Never replaces what is there."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FirmwareError(f"{path}: already exists; remove it or choose another --out")
    path = path.resolve()
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
        with suppress(OSError), _locked(leftover):  # nothing holds its lock, so its command was killed
            shutil.rmtree(leftover)
    staged = _staging_path(path)
    staged.mkdir(parents=True)
    try:
        with _locked(staged):
            yield staged
            staged.replace(path)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _staging_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
