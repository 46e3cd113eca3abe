"""A person's connection to the plant's broker."""

import json
import queue
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode
from pydantic_core import from_json

from edge_app.broker import Broker
from edge_app.events import Payload
from hw.errors import InputError

_TIMEOUT_S, _CONFIRM_S = 10.0, 60.0


class Message(NamedTuple):
    levels: list[str]  # of its topic, below the first
    payload: Payload
    is_retained: bool


class Session:
    """Reconnects by itself. Messages that are not JSON objects are passed over."""

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        # At QoS 1, a broker drops the retained messages that overflow its queue for a client.
        self._topics = [(topic, 0) for topic in topics]
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._unconfirmed: deque[MQTTMessageInfo] = deque()
        self._url = broker.url
        self._client = client = broker.client()
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_subscribe = lambda *_: self._outcomes.put("")
        client.on_disconnect = lambda *_: self._outcomes.put("hung up; it may want a client certificate")
        try:
            client.connect(*broker.address, keepalive=10)
        except OSError as error:
            raise InputError(f"{broker.url}: cannot be reached ({error}); check its address and ca_file") from error
        client.loop_start()
        try:
            problem = self._outcomes.get(timeout=_TIMEOUT_S)
        except queue.Empty:
            problem = "does not answer; check that it is an MQTT broker"
        client.on_subscribe = client.on_disconnect = None
        if problem:
            self.close()
            raise InputError(f"{broker.url}: {problem}")

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def messages(self, for_s: float) -> Iterator[Message]:
        deadline_s = time.monotonic() + for_s
        while (left_s := deadline_s - time.monotonic()) > 0:
            try:
                yield self._messages.get(timeout=left_s)
            except queue.Empty:
                return

    def ask(self, device: str, command: Payload, answered_on: str = "reply") -> Payload:
        """Raises InputError if the device refuses or is silent."""
        command_id, has_replied = uuid.uuid4().hex, False
        self._client.publish(f"edgewarden/{device}/command", json.dumps({**command, "id": command_id}), qos=1)
        for levels, payload, _ in self.messages(_TIMEOUT_S):
            if payload.get("id") == command_id:
                if "error" in payload:
                    raise InputError(f"{device}: {printable(payload['error'])}")
                if levels[-1] == answered_on:
                    return payload
                has_replied = True
        if has_replied:
            raise InputError(f"{device}: sent it, but nothing came; this login may not read its {answered_on} topic")
        raise InputError(
            f"{device}: no answer; see in `edgewarden watch` that it is online, and check this login's rights"
        )

    def publish(self, topic: str, payload: bytes) -> None:
        """Retained. Without a connection, it waits for the next."""
        receipt = self._client.publish(topic, payload, qos=1, retain=True)
        receipt.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # or paho would refuse to wait for what it has queued
        self._unconfirmed.append(receipt)

    def flush(self) -> None:
        while self._unconfirmed:
            (receipt := self._unconfirmed.popleft()).wait_for_publish(_CONFIRM_S)
            if not receipt.is_published():
                self._unconfirmed.clear()
                raise InputError(f"{self._url}: has not confirmed what was sent; check the connection and try again")

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._outcomes.put(f"refused the connection ({reason}); check the username and the password_file")
        else:
            client.subscribe(self._topics)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            payload = from_json(message.payload or b"{}", allow_inf_nan=False)
        except ValueError:
            return
        if isinstance(payload, dict):
            self._messages.put(Message(message.topic.split("/")[1:], payload, message.retain))


def printable(value: object, most: int = 200) -> str:
    """Anyone with a login can publish, and a terminal obeys control characters."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(value)[:most])
