"""What passes between the real-time process and the service process."""

import logging
import pickle
import queue
import threading
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

from firmware.bundle import Bundle

STATE_VALID_S = 5.0
METRICS_PERIOD_S = 5.0
CAPACITY = 4096
_END = object()
log = logging.getLogger(__name__)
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
        "event", "memory", "state", "metrics", "pin", "input", "evidence", "reply", "beat", "view", "blocks", "unfit",
        "fatal",
    ]  # fmt: skip
    name: str  # of the monitor or the pin
    content: Any


class Update(NamedTuple):
    """To the real-time process, as a Command is. None in its place asks it to stop."""

    monitor: str
    bundle: Bundle
    outcome: str  # "switched" to a new model, or an earlier one "restored"
    threads: int | None = None  # that it was rehearsed with


class HealthFlag(NamedTuple):
    """To the real-time process, whose health and fault pin show it."""

    monitor: str
    cause: str
    holds: bool


class StreamRequest(NamedTuple):
    """To the real-time process: what the service would like to be sent of a monitor."""

    monitor: str
    view: bool = False
    input: bool = False


class Heartbeat(NamedTuple):
    """To the real-time process, twice a second: the service is at work."""


class FaultPinSet(NamedTuple):
    """To the real-time process: the service has set the fault pin, since it heard nothing for too long."""


class Sender:
    """Never makes its caller wait: a thread of its own does the sending.

    So a slow service does not hold up a step, and a frozen real-time process does not freeze the service.
    """

    def __init__(self, connection: Connection) -> None:
        self._waiting: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._send_all, args=(connection,), name="sender", daemon=True)
        self._thread.start()

    def offer(self, message: object, room: int = CAPACITY) -> bool:
        """Whether it was taken, which it is while fewer than `room` wait."""
        if is_taken := self._waiting.qsize() < room:
            self._waiting.put(message)
        return is_taken

    def close(self, timeout_s: float = 2.0) -> None:
        self._waiting.put(_END)
        self._thread.join(timeout_s)

    def _send_all(self, connection: Connection) -> None:
        with suppress(OSError):  # the other process has gone, which the receiving side acts on
            while (message := self._waiting.get()) is not _END:
                try:
                    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
                except Exception:  # the events behind it must still go
                    log.exception("A message between the device's processes is left out")
                else:
                    connection.send_bytes(data)


class Reporter(Sender):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.lost_events: Counter[str] = Counter()  # by monitor

    def send(self, report: Report) -> None:
        if not self.offer(report, _ROOM.get(report.kind, CAPACITY)) and report.kind == "event":
            self.lost_events[report.name] += 1
