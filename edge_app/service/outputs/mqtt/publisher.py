"""The device's topics under edgewarden/<device>/."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from queue import SimpleQueue

from paho.mqtt.client import MQTTMessage

from edge_app.config.broker import Broker
from edge_app.core.payloads import MetricsPayload, Reply
from edge_app.service.outputs.mqtt.connection import Connection
from edge_app.service.outputs.mqtt.send_queue import Message, Piece, SendQueue
from edge_app.service.storage.cursors import Cursor
from edge_app.service.storage.outbox import METRICS
from edge_app.service.storage.outbox_file import StoredMessage

_BATCH = 100
_OFFER_PERIOD_S = 1.0  # for what was refused, or what the disk was slow to give
_FLUSH_S = 3.0
log = logging.getLogger(__name__)


class Publisher:
    """Sends what is stored, retained or asked for. Only `deliver` and `close` are for the service's loop alone."""

    def __init__(
        self, broker: Broker, device: str, cursor: Cursor, on_command: Callable[[bytes, bool, str], Reply | None]
    ) -> None:
        """`on_command` is told whether the message was retained and its topic, and may give a reply."""
        self._cursor = cursor
        self._on_command = on_command
        self._url = broker.url
        self._waiting = SendQueue(expects_event=lambda: cursor.newest_seq != self._offered_seq)
        self._connection = Connection(broker, device, self._waiting, self._on_message)
        self.root = self._connection.root
        self.clash = self._connection.clash
        self._followed: dict[str, SimpleQueue[bytes]] = {}
        self._offered_at_s = 0.0
        self._offered_seq = 0
        self._has_offered = False

    def start(self) -> None:
        """Connect, and reconnect, in the background."""
        self.deliver()
        self._connection.start()

    @property
    def is_connected(self) -> bool:
        return self._connection.is_up.is_set()

    @property
    def is_busy(self) -> bool:
        return self._has_offered and self.is_connected

    @property
    def is_refused(self) -> bool:
        return bool(self._connection.refusals.standing())

    def deliver(self) -> None:
        """Tell the outbox what the broker has confirmed, and offer the oldest of the rest."""
        now_s = time.monotonic()
        confirmed = self._waiting.take_confirmed()
        self._cursor.confirm(confirmed)
        is_due = now_s - self._offered_at_s > _OFFER_PERIOD_S and len(self._cursor) > 0
        if not (confirmed or is_due or self._cursor.newest_seq != self._offered_seq):
            return
        events = self._oldest(are_metrics=False)
        metrics = self._oldest(are_metrics=True)
        self._has_offered = bool(events or metrics)
        self._waiting.offer_stored(events, metrics)
        self._offered_at_s = now_s
        self._offered_seq = self._cursor.newest_seq
        self._connection.wake()

    def reply(self, payload: Reply) -> None:
        if self.is_connected:
            self._waiting.add_reply(f"{self.root}/reply", payload)
            self._connection.wake()

    def send_metrics(self, monitor: str, payload: MetricsPayload) -> None:
        self._waiting.set_metrics(f"{self.root}/{monitor}/metrics", payload)
        self._connection.wake()

    def send_piece(self, command_id: str | None, offset: int, data: bytes) -> None:
        """On a topic of its own, which the broker can close to those who may not hear a room."""
        self._waiting.add_piece(Piece(f"{self.root}/evidence", command_id, offset, data))
        self._connection.wake()

    def retain(self, topic: str, payload: Mapping[str, object], is_urgent: bool = False) -> None:
        """At a whole topic. Only the latest value matters, so it is not queued, and is sent again after a reconnect."""
        if self._waiting.set_retained(topic, payload, is_urgent):
            self._connection.wake()

    @contextmanager
    def following(self, topic: str) -> Iterator[SimpleQueue[bytes]]:
        """A message of a topic outside the device's own, through any reconnects."""
        arrivals = self._followed[topic] = SimpleQueue()
        self._connection.follow(topic)
        try:
            yield arrivals
        finally:
            self._connection.unfollow(topic)
            del self._followed[topic]

    def close(self) -> None:
        connection = self._connection
        connection.is_up.wait(0 if connection.complaint else _FLUSH_S)
        deadline_s = time.monotonic() + _FLUSH_S
        self.deliver()
        while self.is_connected and time.monotonic() < deadline_s:
            if not (self.is_busy or self._waiting.has_news(connection.refusals.standing())):
                break
            time.sleep(0.01)
            self.deliver()
        self.retain(connection.status_topic, connection.offline, is_urgent=True)
        connection.close(_FLUSH_S)
        self._cursor.confirm(self._waiting.take_confirmed())
        if len(self._cursor):
            log.warning("%d messages wait for %s, and are sent after the next start", len(self._cursor), self._url)

    def _oldest(self, are_metrics: bool) -> list[Message]:
        """Without what the broker refuses, which would otherwise fill the batch."""
        held = self._connection.refusals.held()

        def is_wanted(stored: StoredMessage) -> bool:
            return (stored.rank == METRICS) == are_metrics and not self._as_message(stored).is_among(held)

        return list(map(self._as_message, self._cursor.oldest(_BATCH, is_wanted)))

    def _as_message(self, stored: StoredMessage) -> Message:
        topic = f"{self.root}/{stored.monitor}/{'metrics' if stored.rank == METRICS else 'event'}"
        return Message(topic, stored.payload, seq=stored.seq)

    def _on_message(self, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        if not payload:  # which is how a retained message is cleared
            return
        if not message.topic.startswith(f"{self.root}/"):
            arrivals = self._followed.get(message.topic)
            if arrivals and arrivals.empty():
                arrivals.put(payload)
        elif reply := self._on_command(payload, message.retain, message.topic):
            self.reply(reply)
