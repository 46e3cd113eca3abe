"""What passes between the real-time process and the service process."""

import queue
import threading
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

from firmware.bundle import Bundle

CAPACITY = 4096
_ROOM = {
    "state": 256,
    "metrics": 256,
    "pin": 256,
    "reply": 256,
    "evidence": 128,
    "input": 256,
    "beat": 256,
    "blocks": 128,
    "view": 32,
}  # the rest is kept for events


class Report(NamedTuple):
    """From the real-time process."""

    kind: Literal[
        "event", "state", "metrics", "pin", "input", "evidence", "reply", "beat", "view", "blocks", "unfit", "fatal"
    ]
    name: str  # of the monitor or the pin
    content: Any


class Update(NamedTuple):
    """To the real-time process, as a Command is. None in its place asks it to stop."""

    monitor: str
    bundle: Bundle
    outcome: str  # "switched" to a new model, or an earlier one "restored"


class Concern(NamedTuple):
    """To the real-time process, whose health and fault pin show it."""

    monitor: str
    cause: str
    holds: bool


class Wish(NamedTuple):
    """To the real-time process: what the service would like to be sent of a monitor."""

    monitor: str
    view: bool = False
    input: bool = False


class Reporter:
    """Never makes its caller wait: a thread of its own does the sending."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, name="reporter", daemon=True)
        self._sender.start()
        self.lost_events: Counter[str] = Counter()  # by monitor

    def send(self, report: Report) -> None:
        if self._waiting.qsize() < _ROOM.get(report.kind, CAPACITY):
            self._waiting.put(report)
        elif report.kind == "event":
            self.lost_events[report.name] += 1

    def close(self, timeout_s: float = 2.0) -> None:
        self._waiting.put(None)
        self._sender.join(timeout_s)

    def _send_all(self) -> None:
        with suppress(OSError):  # the service has gone, which the receiving side acts on
            for report in iter(self._waiting.get, None):
                self._connection.send(report)


class Dispatcher:
    """The service's side. A real-time process that has frozen must not freeze the service, which has to say so."""

    def __init__(self, connection: Connection) -> None:
        self._waiting: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._send_all, args=(connection,), name="dispatcher", daemon=True).start()

    def send(self, order: object) -> None:
        if self._waiting.qsize() < CAPACITY:
            self._waiting.put(order)

    def _send_all(self, connection: Connection) -> None:
        with suppress(OSError):
            while True:
                connection.send(self._waiting.get())
