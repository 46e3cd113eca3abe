"""The socket in the state folder through which commands on the board reach a running device.

A request is a line of JSON and then any data; the reply is a line of JSON.
"""

import fcntl
import json
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_app.events import Payload
from firmware.atomic import make_folder
from firmware.bundle import MAX_BYTES
from firmware.errors import FirmwareError
from hw.errors import InputError

_SOCKET = "control.sock"
_REQUEST_TIMEOUT_S, _REPLY_TIMEOUT_S = 30.0, 300.0  # a self-test may have to wait for another
_MAX_HEADER_BYTES = 64 << 10

Handler = Callable[[Payload, bytes], Payload]


@contextmanager
def claim(state_dir: Path) -> Iterator[str]:
    """Have the state folder for this process alone. Yields the socket's address."""
    make_folder(state_dir)
    with _opened(state_dir) as (folder, address):
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{state_dir}: another `edgewarden run` or `flash` is using it; let that end") from error
        yield address


@contextmanager
def listen(state_dir: Path) -> Iterator[socket.socket]:
    with claim(state_dir) as address, socket.socket(socket.AF_UNIX) as listener:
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


def serve(listener: socket.socket, handle: Handler) -> None:
    """Until the listener is closed."""
    with suppress(OSError):
        while True:
            threading.Thread(target=_answer, args=(listener.accept()[0], handle), name="request", daemon=True).start()


def ask(state_dir: Path, request: Payload, data: bytes = b"") -> Payload | None:
    """The running device's answer, or None if none is running."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(_REPLY_TIMEOUT_S)
        try:
            with _opened(state_dir) as (_, address):
                client.connect(address)
            client.sendall(json.dumps(request).encode() + b"\n" + data)
            client.shutdown(socket.SHUT_WR)
            with client.makefile("rb") as stream:
                reply = json.loads(stream.readline())
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except PermissionError as error:
            raise InputError(f"{state_dir}: belongs to another user; run this with sudo") from error
        except (OSError, ValueError) as error:
            raise InputError(f"{state_dir / _SOCKET}: no answer from the running device ({error})") from error
    if "error" in reply:
        raise FirmwareError(reply["error"])
    return Payload(reply["answer"])


def _answer(client: socket.socket, handle: Handler) -> None:
    client.settimeout(_REQUEST_TIMEOUT_S)
    with suppress(OSError), client, client.makefile("rb") as stream:
        reply: Payload
        try:
            reply = {"answer": handle(json.loads(stream.readline(_MAX_HEADER_BYTES)), stream.read(MAX_BYTES + 1))}
        except (InputError, FirmwareError, OSError) as error:
            reply = {"error": str(error)}
        except (ValueError, KeyError, TypeError, RecursionError):
            reply = {"error": "the device did not understand the request; restart it, if it has been upgraded"}
        client.sendall(json.dumps(reply).encode() + b"\n")


@contextmanager
def _opened(state_dir: Path) -> Iterator[tuple[int, str]]:
    """The folder's descriptor, and through it an address that fits a socket's 108 bytes."""
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder, f"/proc/self/fd/{folder}/{_SOCKET}"
    finally:
        os.close(folder)
