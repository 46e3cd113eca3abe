"""The socket in the state folder through which `flash` reaches a running device.

A request is a line of JSON and then the bundle; the reply is a line of JSON.
"""

import fcntl
import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from firmware.bundle import MAX_BYTES
from firmware.errors import FirmwareError
from hw.errors import InputError

_SOCKET = "control.sock"
_TIMEOUT_S = 30.0
_MAX_HEADER_BYTES = 8192


@contextmanager
def listen(state_dir: Path) -> Iterator[socket.socket]:
    """Claim the state folder for this device, and listen in it."""
    state_dir.mkdir(parents=True, exist_ok=True)
    with _opened(state_dir) as (folder, address), socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{state_dir}: another `edgewarden run` is using it; stop that one first") from error
        (state_dir / _SOCKET).unlink(missing_ok=True)
        try:
            listener.bind(address)
        except OSError as error:
            raise InputError(f"{state_dir}: cannot be written ({error.strerror}); check state_dir") from error
        try:
            (state_dir / _SOCKET).chmod(0o660)
            listener.listen()
            yield listener
        finally:
            (state_dir / _SOCKET).unlink(missing_ok=True)


def serve(listener: socket.socket, flash: Callable[[str, str, bytes], None]) -> None:
    """Answer one request at a time, until the listener is closed."""
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            client.settimeout(_TIMEOUT_S)
            with suppress(OSError), client, client.makefile("rb") as stream:
                problem = None
                try:
                    header = json.loads(stream.readline(_MAX_HEADER_BYTES))
                    flash(header["monitor"], header["name"], stream.read(MAX_BYTES + 1))
                except (InputError, FirmwareError, OSError) as error:
                    problem = str(error)
                except (ValueError, KeyError, TypeError, RecursionError):
                    problem = "the device did not understand the request"
                client.sendall(json.dumps({"error": problem}).encode() + b"\n")


def send_flash(state_dir: Path, monitor: str, name: str, data: bytes) -> bool:
    """Hand a bundle to the running device. False means that none is running."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(_TIMEOUT_S)
        try:
            with _opened(state_dir) as (_, address):
                client.connect(address)
            client.sendall(json.dumps({"monitor": monitor, "name": name}).encode() + b"\n" + data)
            client.shutdown(socket.SHUT_WR)
            with client.makefile("rb") as stream:
                problem = json.loads(stream.readline())["error"]
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        except (OSError, ValueError) as error:
            raise InputError(f"{state_dir / _SOCKET}: no answer from the running device ({error})") from error
    if problem:
        raise FirmwareError(problem)
    return True


@contextmanager
def _opened(state_dir: Path) -> Iterator[tuple[int, str]]:
    """The folder's descriptor, and through it an address that fits a socket's 108 bytes."""
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder, f"/proc/self/fd/{folder}/{_SOCKET}"
    finally:
        os.close(folder)
