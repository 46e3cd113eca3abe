"""Sends messages down the pipe between the two processes, and never makes its caller wait."""

import logging
import pickle
import queue
import threading
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

from edge_app.ipc import messages

CAPACITY = 4096
# A report of these kinds is dropped while so many messages wait. The rest of the capacity is kept for events.
_ROOM: dict[type, int] = {
    messages.StateReport: 256,
    messages.MetricsReport: 256,
    messages.ScoresReport: 256,
    messages.PinReport: 256,
    messages.ReplyReport: 256,
    messages.InputSample: 256,
    messages.Heartbeat: 256,
    messages.StretchReport: 256,
    messages.EvidenceReport: 128,
    messages.BlocksReport: 128,
    messages.ViewReport: 32,
}
log = logging.getLogger(__name__)

MessageT = TypeVar("MessageT")


class Sender(Generic[MessageT]):
    """Sends on a thread of its own, so that neither process is held up when the other is slow or frozen."""

    def __init__(self, connection: Connection) -> None:
        self._waiting: queue.SimpleQueue[MessageT | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._send_all, args=(connection,), name="sender", daemon=True)
        self._thread.start()

    def offer(self, message: MessageT, room: int = CAPACITY) -> bool:
        """Returns whether it was taken, which it is while fewer than `room` messages wait."""
        if self._waiting.qsize() >= room:
            return False
        self._waiting.put(message)
        return True

    def close(self, timeout_s: float = 2.0) -> None:
        self._waiting.put(None)
        self._thread.join(timeout_s)

    def _send_all(self, connection: Connection) -> None:
        with suppress(OSError):  # the other process has gone, which the receiving side acts on
            for message in iter(self._waiting.get, None):
                try:
                    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
                except Exception:  # the events behind it must still go
                    log.exception("A message between the device's processes is left out")
                else:
                    connection.send_bytes(data)


class Reporter(Sender[messages.Report]):
    """The real-time process's end. It gives events the most room, and counts those that still find none."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.lost_events: Counter[str] = Counter()  # by monitor

    def send(self, report: messages.Report) -> None:
        is_taken = self.offer(report, _ROOM.get(type(report), CAPACITY))
        if not is_taken and isinstance(report, messages.EventReport):
            self.lost_events[report.monitor] += 1
