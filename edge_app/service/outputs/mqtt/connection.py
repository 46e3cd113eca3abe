"""Keeps the device connected, on a thread of its own that alone writes to the broker."""

import logging
import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion

from edge_app.config.broker import Broker
from edge_app.service.outputs.mqtt import handshake
from edge_app.service.outputs.mqtt.name_clash import NameClash
from edge_app.service.outputs.mqtt.payloads import StatusPayload
from edge_app.service.outputs.mqtt.refusals import Refusals
from edge_app.service.outputs.mqtt.send_queue import SendQueue, compact
from edge_app.service.outputs.mqtt.sender import Sender, Sent
from edge_app.service.outputs.mqtt.subscriptions import PING, CommandCheck, Subscriptions
from hw.errors import InputError

SIGNED = "command/signed"  # and one more level, so that several can be retained
_TICK_S = 0.25
_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 10.0
_CLASH_STATUS_PERIOD_S = 4.0
_SLOWEST_BYTES_PER_S = 1000
_UNCONFIRMED_KEEPALIVES = 6  # after which the connection is given up, whatever paho thinks of it
# Some brokers refuse a message by hanging up: so soon after it, and so many times running
_HANG_UP_S = 2.0
_HANG_UPS = 3
_LARGE_BYTES = 4 << 10
log = logging.getLogger(__name__)


class _Notice(NamedTuple):
    """From paho's thread, which holds paho's locks meanwhile."""

    kind: Literal["published", "unsubscribed", "subscribed", "status", "ping", "unfollow", "lost", "wake"]
    at_s: float = 0.0
    packet_id: int = 0
    content: Any = None


class Connection:
    """Each connection has a new client, so that paho never resends what is out of date or out of turn."""

    def __init__(self, broker: Broker, device: str, waiting: SendQueue, on_message: Callable[[MQTTMessage], None]):
        broker.client()  # a mistake in its files is told at once
        self._broker = broker
        self._device = device
        self._waiting = waiting
        self._on_message = on_message
        self.root = f"edgewarden/{device}"
        self.status_topic = f"{self.root}/status"
        self._command_topic = f"{self.root}/command"
        self.refusals = Refusals(broker.url)
        self.clash = NameClash()
        self.offline: StatusPayload = {"status": "offline", "health": "failure", "instance": self.clash.instance}
        self.is_up = threading.Event()
        self.complaint = ""
        self._followed: frozenset[str] = frozenset()
        self._command_check = CommandCheck(self._command_topic, self.refusals)
        self._notices: queue.SimpleQueue[_Notice] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._has_shown_status = self._has_warned_of_protocol = False
        self._hung_up_on: list[str] = []
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if self.is_up.is_set():
            self._notices.put(_Notice("wake"))

    def follow(self, topic: str) -> None:
        self._followed |= {topic}
        self.wake()

    def unfollow(self, topic: str) -> None:
        self._followed -= {topic}
        self._notices.put(_Notice("unfollow", content=topic))  # following it again must bring what is retained

    def close(self, within_s: float) -> None:
        """Sends what waits first. If that takes too long, the dropped connection sets off the last will."""
        self._closing.set()
        self.wake()
        if self.is_up.is_set():
            self._thread.join(within_s)

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._closing.is_set():
            # A ping cannot pass a large event on a slow link.
            keepalive_s = handshake.KEEPALIVE_S + self._waiting.largest_event_bytes // _SLOWEST_BYTES_PER_S
            try:
                connected = handshake.connect(self._broker, self._new_client, keepalive_s)
                retry_s = _FIRST_RETRY_S
                self._serve(connected, keepalive_s)
            except InputError as error:
                self._complain(str(error))
            except Exception as error:  # no other thread would connect again
                self._complain(f"{self._broker.url}: the connection failed ({error!r})")
            self._closing.wait(retry_s)
            retry_s = min(_LONGEST_RETRY_S, 2 * retry_s)

    def _new_client(self, protocol: MQTTProtocolVersion) -> Client:
        # Under one id, two devices would keep throwing each other off.
        suffix = f"-{self.clash.instance}" if self.clash.has_ever_held else ""
        client = self._broker.client(f"edgewarden-{self._device}{suffix}", protocol, reconnects=False)
        client.will_set(self.status_topic, compact(self.offline), qos=1, retain=True)
        return client

    def _serve(self, connected: handshake.Connected, keepalive_s: int) -> None:
        client = connected.client
        sender = Sender(connected, self._waiting, self.refusals)
        self._listen_to(client)
        self._waiting.start_over(self.status_topic)
        self._greet(connected)
        self.is_up.set()
        try:
            with suppress(ConnectionResetError):
                self._exchange(connected, sender, keepalive_s)
                handshake.disconnect(client)
                return
            self._complain(f"{self._broker.url} has gone")
            self._look_for_refusal(next(iter(sender.unconfirmed.values()), None))
        finally:
            self.is_up.clear()
            connection = client.socket()
            if isinstance(connection, socket.socket):
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, which paho's thread is using

    def _greet(self, connected: handshake.Connected) -> None:
        log.info("Connected to %s", self._broker.url)
        self.complaint = ""
        if connected.has_mqtt_5:
            self._command_check.start()
        elif not self._has_warned_of_protocol:
            handshake.warn_of_old_protocol(self._broker)
        self._has_warned_of_protocol = not connected.has_mqtt_5

    def _listen_to(self, client: Client) -> None:
        notices = self._notices = queue.SimpleQueue()

        def note(client: Client, kind: Any, packet_id: int = 0, content: object = None) -> None:
            notices.put(_Notice(kind, time.monotonic(), packet_id, content))
            handshake.acknowledge_promptly(client)

        def on_message(client: Client, _data: object, message: MQTTMessage) -> None:
            if message.topic == self.status_topic:
                note(client, "status", content=bytes(message.payload))
            elif message.topic == self._command_topic and message.payload == PING:
                note(client, "ping")
            else:
                self._on_message(message)

        client.on_message = on_message
        client.on_publish = lambda client, _, packet_id, reason, __: note(client, "published", packet_id, reason)
        client.on_subscribe = lambda client, _, packet_id, reasons, __: note(
            client, "subscribed", packet_id, reasons[0]
        )
        client.on_unsubscribe = lambda client, _, packet_id, *__: note(client, "unsubscribed", packet_id)
        client.on_disconnect = lambda client, *_: note(client, "lost")

    def _exchange(self, connected: handshake.Connected, sender: Sender, keepalive_s: int) -> None:
        """Returns when it is closed and all is sent. Raises ConnectionResetError when the connection is lost."""
        client = connected.client
        status_due_s = 0.0
        subscriptions = Subscriptions(client, self.refusals, optional=self.status_topic)
        own_topics = (self._command_topic, f"{self.root}/{SIGNED}/+", self.status_topic)
        while client.is_connected():
            is_closing = self._closing.is_set()
            now_s = time.monotonic()
            if self.clash.holds and now_s >= status_due_s:
                status_due_s = now_s + _CLASH_STATUS_PERIOD_S
                self._waiting.repeat(self.status_topic)
            subscriptions.keep([*own_topics, *self._followed])
            if connected.has_mqtt_5:
                self._command_check.tend(client)
            sender.send_what_fits()
            oldest = next(iter(sender.unconfirmed.values()), None)
            if is_closing and not oldest:
                return
            if oldest and now_s - oldest.at_s > _UNCONFIRMED_KEEPALIVES * keepalive_s:
                break
            with suppress(queue.Empty):
                self._take(self._notices.get(timeout=_TICK_S), sender, subscriptions)
        with suppress(queue.Empty):  # what was confirmed just before the end
            while True:
                self._take(self._notices.get_nowait(), sender, subscriptions)
        raise ConnectionResetError

    def _take(self, notice: _Notice, sender: Sender, subscriptions: Subscriptions) -> None:
        if notice.kind in ("published", "unsubscribed"):
            if notice.kind == "published":
                self._command_check.answered(notice.packet_id, notice.content)
            arrived = sender.answered(notice.packet_id, notice.content, notice.at_s)
            if arrived and arrived.topic == self.status_topic:
                self._has_shown_status = True
        elif notice.kind == "subscribed":
            sender.window.confirmed(0, subscriptions.answered(notice.packet_id, notice.content, notice.at_s))
        elif notice.kind == "unfollow":
            subscriptions.end(notice.content)
        elif notice.kind == "ping":
            self._command_check.echoed()
        elif notice.kind == "status" and self._has_shown_status:
            self._take_status(notice.content)

    def _take_status(self, message: bytes) -> None:
        had_clash = self.clash.holds
        if self.clash.take_status(message) and not had_clash:
            self._waiting.repeat(self.status_topic)
        if self.clash.holds and not had_clash:
            log.warning("Name clash: another device is called '%s' too. Rename one in its device.toml", self._device)

    def _look_for_refusal(self, unconfirmed: Sent | None) -> None:
        """So that a message on which the broker always hangs up does not block all others."""
        if not unconfirmed or time.monotonic() - unconfirmed.at_s > _HANG_UP_S:
            self._hung_up_on = []
            return
        message = unconfirmed.message
        subject = message.subject if message.size_bytes > _LARGE_BYTES else message.topic
        self._hung_up_on = [*self._hung_up_on, subject][-_HANG_UPS:]
        if self._hung_up_on.count(subject) == _HANG_UPS or subject in self.refusals.standing():
            self.refusals.refused(subject, "the connection ends on it")

    def _complain(self, complaint: str) -> None:
        if complaint != self.complaint:
            log.warning("%s; pins still work, and events wait", complaint)
        self.complaint = complaint
