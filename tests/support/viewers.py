"""Viewers of a console that ask as its page does, in a process of their own. Drawing would be the tablet's work."""

import http.client
import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from edgewarden.demo.broker import HOST

_POLL_S = 0.15
_STALLED_REQUESTS = 2000


@contextmanager
def viewing(port: int, count: int) -> Iterator[None]:
    """One of them asks and asks, and never reads."""
    process = multiprocessing.get_context("spawn").Process(target=_view, args=(port, count))
    process.start()
    try:
        yield
        if not process.is_alive():
            raise RuntimeError("a viewer was not served")
    finally:
        process.kill()
        process.join()


def _view(port: int, count: int) -> None:
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        while stalled.connect_ex((HOST, port)):
            time.sleep(0.1)
        requests = _STALLED_REQUESTS * f"GET /api/live HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
        threading.Thread(target=stalled.send, args=(requests,), daemon=True).start()
        viewers = [http.client.HTTPConnection(HOST, port, timeout=1.5) for _ in range(count - 1)]
        while True:
            for viewer in viewers:
                viewer.request("GET", "/api/live")
                with closing(viewer.getresponse()) as answer:
                    answer.read()
                time.sleep(_POLL_S / len(viewers))
