"""The socket in the state folder through which commands on the board reach a running device.

A request is a line of JSON and then any data; the reply is a line of JSON.
"""

import json
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from edge_app.core.events import Payload
from edge_app.ipc.control_requests import Answer, Request, TaggedRequest
from edge_app.system.state_lock import opened_folder
from firmware.bundle import MAX_BYTES
from firmware.errors import FirmwareError
from hw.errors import InputError

_SOCKET = "control.sock"
_REQUEST_TIMEOUT_S = 30.0
_REPLY_TIMEOUT_S = 300.0  # a self-test may have to wait for another
_MAX_HEADER_BYTES = 64 << 10
log = logging.getLogger(__name__)

Handler = Callable[[Request, bytes], Answer]
_REQUEST: TypeAdapter[Request] = TypeAdapter(TaggedRequest, config={"defer_build": True})


@contextmanager
def listen(state_dir: Path) -> Iterator[socket.socket]:
    """For whoever has claimed the state folder. If that cannot be written, nothing ever reaches the socket."""
    path = state_dir / _SOCKET
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.unlink(missing_ok=True)
            with _address_in(state_dir) as address:
                listener.bind(address)
            path.chmod(0o660)
            listener.listen()
        except OSError as error:
            log.error("%s: %s, so commands on this board cannot reach the running device", path, error.strerror)
        try:
            yield listener
        finally:
            with suppress(OSError):
                path.unlink()


def serve(listener: socket.socket, handle: Handler) -> None:
    """Until the listener is closed."""
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_answer, args=(client, handle), name="request", daemon=True).start()


def ask(state_dir: Path, request: Request, data: bytes = b"") -> Payload | None:
    """The running device's answer, or None if none is running."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(_REPLY_TIMEOUT_S)
        try:
            with _address_in(state_dir) as address:
                client.connect(address)
            client.sendall(json.dumps(request.model_dump()).encode() + b"\n" + data)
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
            request = _REQUEST.validate_python(json.loads(stream.readline(_MAX_HEADER_BYTES)))
            reply = {"answer": handle(request, stream.read(MAX_BYTES + 1))}
        except (InputError, FirmwareError, OSError) as error:
            reply = {"error": str(error)}
        except (ValueError, RecursionError):
            reply = {"error": "the device did not understand the request; restart it, if it has been upgraded"}
        client.sendall(json.dumps(reply).encode() + b"\n")


@contextmanager
def _address_in(state_dir: Path) -> Iterator[str]:
    """Through the folder's descriptor, so that it fits a socket's 108 bytes."""
    with opened_folder(state_dir) as folder:
        yield f"/proc/self/fd/{folder}/{_SOCKET}"
