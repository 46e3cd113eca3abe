"""A person's connection to the plant's broker."""

import json
import queue
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from pydantic_core import from_json

from edge_app.config.broker import Broker
from edge_app.core.events import Payload
from edge_app.service.outputs.mqtt import handshake
from edgewarden.printable import printable
from hw.errors import InputError

_TIMEOUT_S = 10.0
_CONFIRM_S = 60.0
_POLL_S = 0.1


class Message(NamedTuple):
    """A JSON object from the broker."""

    levels: list[str]  # of its topic, below the first
    payload: Payload
    is_retained: bool


class Session:
    """Subscribes and publishes, and reconnects by itself.

    Messages that are not JSON objects are passed over. A refusal by the broker raises InputError.
    """

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        self._topics = topics
        self._url = broker.url
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._granted: queue.SimpleQueue[list[ReasonCode]] = queue.SimpleQueue()
        self._receipts: queue.SimpleQueue[tuple[int, ReasonCode]] = queue.SimpleQueue()
        self._unconfirmed: dict[int, str] = {}  # topics, by packet id
        connected = handshake.connect(broker, lambda protocol: broker.client(protocol=protocol))
        if not connected.has_mqtt_5:
            handshake.warn_of_old_protocol(broker)
        self._client = connected.client
        self._client.on_connect = self._subscribe
        self._client.on_message = self._on_message
        self._client.on_subscribe = lambda _client, _data, _id, reasons, _: self._granted.put(reasons)
        self._client.on_publish = self._on_publish
        try:
            self._subscribe()
            self._check_granted(self._granted.get(timeout=_TIMEOUT_S))
        except queue.Empty:
            self.close()
            raise InputError(f"{broker.url}: does not answer a subscription; check this login's rights") from None
        except InputError:
            self.close()
            raise

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def messages(self, for_s: float) -> Iterator[Message]:
        """Those that arrive within this time."""
        deadline_s = time.monotonic() + for_s
        while (left_s := deadline_s - time.monotonic()) > 0:
            self._check_answers()
            try:
                yield self._messages.get(timeout=min(left_s, _POLL_S))
            except queue.Empty:
                continue

    def send(self, device: str, command: Payload) -> None:
        self._publish(f"edgewarden/{device}/command", json.dumps(command).encode(), retain=False)

    def ask(self, device: str, command: Payload) -> Payload:
        """Raises InputError if the device refuses or is silent."""
        command_id = uuid.uuid4().hex
        self.send(device, {**command, "id": command_id})
        for levels, payload, _ in self.messages(_TIMEOUT_S):
            if levels[-1] == "reply" and payload.get("id") == command_id:
                raise_if_refused(device, payload)
                return payload
        raise InputError(
            f"{device}: no answer; see in `edgewarden watch` that it is online, and check this login's rights"
        )

    def publish(self, topic: str, payload: bytes) -> None:
        """The broker retains it. Without a connection, it waits for the next one."""
        self._publish(topic, payload, retain=True)

    def flush(self) -> None:
        """Wait until the broker has confirmed all that was sent."""
        while self._unconfirmed:
            try:
                self._check_receipt(*self._receipts.get(timeout=_CONFIRM_S))
            except queue.Empty:
                self._unconfirmed.clear()
                advice = "check the connection and try again"
                raise InputError(f"{self._url}: has not confirmed what was sent; {advice}") from None

    def close(self) -> None:
        handshake.disconnect(self._client)
        # Without these cycles, paho closes its sockets as soon as the session is let go.
        self._client.on_connect = None
        self._client.on_message = None
        self._client.on_subscribe = None
        self._client.on_publish = None

    def _publish(self, topic: str, payload: bytes, retain: bool) -> None:
        packet_id = self._client.publish(topic, payload, qos=1, retain=retain).mid
        self._unconfirmed[packet_id] = topic

    def _check_answers(self) -> None:
        while not self._granted.empty():
            self._check_granted(self._granted.get())
        while not self._receipts.empty():
            self._check_receipt(*self._receipts.get())

    def _check_granted(self, reasons: Sequence[ReasonCode]) -> None:
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.is_failure:
                raise InputError(f"{self._url}: this login may not read {topic} ({reason}); check the broker's rules")

    def _check_receipt(self, packet_id: int, reason: ReasonCode) -> None:
        topic = self._unconfirmed.pop(packet_id, None)
        if topic and reason.is_failure:
            self._unconfirmed.clear()  # one refusal is told, and not those of the same batch
            raise InputError(f"{self._url}: this login may not write {topic} ({reason}); check the broker's rules")

    def _subscribe(self, *_: object) -> None:
        # At QoS 1, a broker drops the retained messages that overflow its queue for a client.
        if self._client.is_connected():
            self._client.subscribe([(topic, 0) for topic in self._topics])

    def _on_publish(self, client: Client, _data: Any, packet_id: int, reason: ReasonCode, _properties: Any) -> None:
        self._receipts.put((packet_id, reason))
        handshake.acknowledge_promptly(client)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            payload = from_json(message.payload or b"{}", allow_inf_nan=False)
        except ValueError:
            return
        if isinstance(payload, dict):
            self._messages.put(Message(message.topic.split("/")[1:], payload, message.retain))


def raise_if_refused(device: str, reply: Payload) -> None:
    if "error" in reply:
        raise InputError(f"{device}: {printable(reply['error'], 400)}")
