"""The device's topics under edgewarden/<device>/."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge_app.broker import Broker
from edge_app.events import Payload
from edge_app.outbox import METRICS, Outbox

SIGNED = "command/signed"  # and one more level, so that several can be retained
_BATCH = 100
_KEEPALIVE_S = 10
_FLUSH_S = 3.0
_OFFLINE = {"status": "offline", "health": "failure"}
log = logging.getLogger(__name__)


class Publisher:
    """Connects and reconnects in the background."""

    def __init__(
        self, broker: Broker, device: str, outbox: Outbox, on_command: Callable[[bytes, bool, str], Payload | None]
    ) -> None:
        """`on_command` is told whether the message was retained and its topic, and may give a reply."""
        self._outbox, self._on_command = outbox, on_command
        self._url = broker.url
        self.root = f"edgewarden/{device}"
        self._retained: dict[str, Payload] = {}
        self._retaining = threading.Lock()  # or a reconnect could put an older state over a newer one
        self._connected = threading.Event()
        self._complaint = ""
        self._in_flight: dict[int, int] = {}  # from a message's id to its place in the outbox
        self._confirmed: SimpleQueue[int] = SimpleQueue()
        self._followed: dict[str, SimpleQueue[bytes]] = {}
        self._client = client = broker.client(f"edgewarden-{device}")
        client.will_set(f"{self.root}/status", json.dumps(_OFFLINE), qos=1, retain=True)
        client.max_inflight_messages_set(_BATCH + 1)
        client.on_connect = self._on_connect
        client.on_message = self._on_message
        client.on_publish = lambda _client, _data, message_id, *_: self._confirmed.put(message_id)
        client.on_connect_fail = lambda *_: self._complain("cannot be reached, or its certificate is not trusted")
        client.on_disconnect = self._on_disconnect
        client.connect_async(*broker.address, keepalive=_KEEPALIVE_S)
        client.loop_start()

    @property
    def is_connected(self) -> bool:
        return self._connected.is_set()

    @property
    def is_busy(self) -> bool:
        return bool(self._in_flight) and self.is_connected

    def deliver(self) -> None:
        """Send the outbox's oldest messages, and drop those that the broker has confirmed.

        A batch waits for the one before, since paho resends that only some time after it has connected again.
        """
        while not self._confirmed.empty():
            if (seq := self._in_flight.pop(self._confirmed.get(), None)) is not None:
                self._outbox.drop([seq])
        if self.is_connected and not self._in_flight:
            for seq, monitor, rank, payload in self._outbox.oldest(_BATCH):
                topic = f"{self.root}/{monitor}/{'metrics' if rank == METRICS else 'event'}"
                self._in_flight[self._client.publish(topic, payload, qos=1).mid] = seq

    def send(self, topic: str, payload: Payload) -> None:
        """Now or never."""
        if self.is_connected:
            self._client.publish(f"{self.root}/{topic}", json.dumps(payload))

    def retain(self, topic: str, payload: Payload) -> None:
        """At a whole topic. Only the latest value matters, so it is not queued, and is sent again after a reconnect."""
        with self._retaining:
            changed = self._retained.get(topic) != payload
            self._retained[topic] = payload
            if changed and self.is_connected:
                self._client.publish(topic, json.dumps(payload), retain=True)

    @contextmanager
    def following(self, topic: str) -> Iterator[SimpleQueue[bytes]]:
        """A message of a topic outside the device's own, through any reconnects."""
        with self._retaining:
            arrivals = self._followed[topic] = SimpleQueue()
            if self.is_connected:
                self._client.subscribe(topic, qos=1)
        try:
            yield arrivals
        finally:
            with self._retaining:
                del self._followed[topic]
                self._client.unsubscribe(topic)

    def close(self) -> None:
        self._connected.wait(0 if self._complaint else _FLUSH_S)
        deadline_s = time.monotonic() + _FLUSH_S
        while self.is_connected and len(self._outbox) and time.monotonic() < deadline_s:
            self.deliver()
            time.sleep(0.01)
        if len(self._outbox):
            log.warning("%d messages wait for %s, and are sent after the next start", len(self._outbox), self._url)
        last = self._client.publish(f"{self.root}/status", json.dumps(_OFFLINE), qos=1, retain=True)
        if self.is_connected and last.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
            last.wait_for_publish(_FLUSH_S)
            if last.is_published():  # otherwise the dropped connection sets off the last will
                self._client.on_disconnect = None
                self._client.disconnect()
                self._client.loop_stop()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection ({reason})")
            return
        log.info("Connected to %s", self._url)
        self._complaint = ""
        with self._retaining:
            for topic in (f"{self.root}/command", f"{self.root}/{SIGNED}/+", *self._followed):
                client.subscribe(topic, qos=1)
            for topic, payload in self._retained.items():
                client.publish(topic, json.dumps(payload), retain=True)
            self._connected.set()

    def _on_disconnect(self, *_: object) -> None:
        if not self._complaint:
            self._complain("has gone" if self.is_connected else "hung up, and may want a client certificate")
        self._connected.clear()

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        # An empty message is how a retained one is cleared.
        if not (payload := bytes(message.payload)):
            return
        if not message.topic.startswith(f"{self.root}/"):
            if (arrivals := self._followed.get(message.topic)) and arrivals.empty():
                arrivals.put(payload)
        elif reply := self._on_command(payload, message.retain, message.topic):
            self.send("reply", reply)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("%s %s; pins still work, and events wait", self._url, complaint)
        self._complaint = complaint
