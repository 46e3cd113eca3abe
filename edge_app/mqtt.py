"""The device's topics under edgewarden/<device>/."""

import json
import logging
import ssl
import threading
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge_app.config import MqttConfig
from edge_app.events import Payload
from hw.errors import InputError
from hw.text import read_text

MAX_WAITING_EVENTS = 10_000
_KEEPALIVE_S = 10
_FLUSH_S = 3.0
_OFFLINE = {"status": "offline", "health": "failure"}
log = logging.getLogger(__name__)


class Publisher:
    """Connects and reconnects in the background. Events wait in memory while the broker is away."""

    def __init__(self, config: MqttConfig, device: str, on_command: Callable[[bytes, bool], Payload | None]) -> None:
        """`on_command` is told whether the message was retained, and may give a reply."""
        self._on_command = on_command
        self._url = config.url
        self._root = f"edgewarden/{device}"
        self._retained: dict[str, Payload] = {}
        self._retaining = threading.Lock()  # or a reconnect could put an older state over a newer one
        self._connected = threading.Event()
        self._complaint = ""
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=f"edgewarden-{device}")
        if config.uses_tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=config.ca_file))
            except OSError as error:
                raise InputError(f"{config.ca_file}: not a readable PEM certificate ({error.strerror})") from error
        if config.username:
            password = read_text(config.password_file).strip("\r\n") if config.password_file else None
            client.username_pw_set(config.username, password)
        client.will_set(f"{self._root}/status", json.dumps(_OFFLINE), qos=1, retain=True)
        client.max_queued_messages_set(MAX_WAITING_EVENTS)
        client.reconnect_delay_set(1, 10)
        client.on_connect = self._on_connect
        client.on_message = self._on_message
        client.on_connect_fail = lambda *_: self._complain("cannot be reached, or its certificate is not trusted")
        client.on_disconnect = lambda *_: self._connected.clear()
        client.connect_async(*config.address, keepalive=_KEEPALIVE_S)
        client.loop_start()

    def event(self, monitor: str, payload: Payload) -> None:
        sent = self._client.publish(f"{self._root}/{monitor}/event", json.dumps(payload), qos=1)
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            log.error(
                "Event %s is lost: %d are already waiting for %s",
                payload["id"],
                MAX_WAITING_EVENTS,
                self._url,
            )

    def metrics(self, monitor: str, payload: Payload) -> None:
        if self._connected.is_set():
            self._client.publish(f"{self._root}/{monitor}/metrics", json.dumps(payload))

    def reply(self, payload: Payload) -> None:
        if self._connected.is_set():
            self._client.publish(f"{self._root}/reply", json.dumps(payload))

    def retain(self, topic: str, payload: Payload) -> None:
        """Only the latest value matters, so it is not queued, and is sent again after a reconnect."""
        with self._retaining:
            changed = self._retained.get(topic) != payload
            self._retained[topic] = payload
            if changed and self._connected.is_set():
                self._client.publish(f"{self._root}/{topic}", json.dumps(payload), retain=True)

    def close(self) -> None:
        delivered = False
        if self._connected.wait(0 if self._complaint else _FLUSH_S):
            # A broker confirms in order, so this one vouches for every event before it.
            last = self._client.publish(f"{self._root}/status", json.dumps(_OFFLINE), qos=1, retain=True)
            if last.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
                last.wait_for_publish(_FLUSH_S)
                delivered = last.is_published()
        if delivered:  # otherwise the dropped connection sets off the last will
            self._client.disconnect()
            self._client.loop_stop()
        else:
            log.warning("Stopped without reaching %s; events that were waiting are lost", self._url)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection ({reason})")
            return
        log.info("Connected to %s", self._url)
        self._complaint = ""
        client.subscribe(f"{self._root}/command", qos=1)
        with self._retaining:
            for topic, payload in self._retained.items():
                client.publish(f"{self._root}/{topic}", json.dumps(payload), retain=True)
            self._connected.set()

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        # An empty message is how a retained one is cleared.
        if message.payload and (reply := self._on_command(bytes(message.payload), message.retain)):
            self.reply(reply)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("%s %s; pins still work, and events wait", self._url, complaint)
        self._complaint = complaint
