"""Opens a connection with MQTT 5, or with 3.1.1 where the broker lacks that."""

import logging
import queue
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_app.config.broker import Broker
from hw.errors import InputError

KEEPALIVE_S = 10
_PROMPT_S = 0.25
_TIMEOUT_S = 10.0
_UNSUPPORTED = "Unsupported protocol version"
_MQTT_5 = MQTTProtocolVersion.MQTTv5
_MQTT_3 = MQTTProtocolVersion.MQTTv311
log = logging.getLogger(__name__)


class Connected(NamedTuple):
    """A client that the broker has accepted, with what the broker supports."""

    client: Client  # its network thread runs
    limits: Properties | None  # that the broker has stated

    @property
    def has_mqtt_5(self) -> bool:
        return self.client.protocol == _MQTT_5


class _Answer(NamedTuple):
    reason: ReasonCode
    limits: Properties | None


class _VersionRefusedError(InputError):
    pass


class _UnansweredError(InputError):
    pass


def connect(
    broker: Broker, new_client: Callable[[MQTTProtocolVersion], Client], keepalive_s: int = KEEPALIVE_S
) -> Connected:
    """Raises InputError, with the broker's address and the cause."""

    def attempt(protocol: MQTTProtocolVersion) -> Connected:
        return _attempt(broker, new_client(protocol), keepalive_s)

    try:
        return attempt(_MQTT_5)
    except _VersionRefusedError:
        return attempt(_MQTT_3)
    except _UnansweredError:
        # Some old brokers hang up on MQTT 5, but so does a new one that is starting. So it gets a second chance.
        disconnect(attempt(_MQTT_3).client)
    try:
        return attempt(_MQTT_5)
    except (_VersionRefusedError, _UnansweredError):
        return attempt(_MQTT_3)


def warn_of_old_protocol(broker: Broker) -> None:
    log.warning("%s lacks MQTT 5, so 3.1.1 is used: a message that its rules refuse is lost unnoticed", broker.url)


def disconnect(client: Client) -> None:
    client.disconnect()
    with suppress(AttributeError):  # paho's thread may end by itself, between paho's check and its join
        client.loop_stop()


def acknowledge_promptly(client: Client) -> None:
    """A broker that uses Nagle's algorithm, as Mosquitto does, would hold its next packet for our delayed TCP ACK."""
    if hasattr(socket, "TCP_QUICKACK"):
        _turn_on(client, socket.TCP_QUICKACK)


def _turn_on(client: Client, tcp_option: int) -> None:
    connection = client.socket()
    if isinstance(connection, socket.socket):
        with suppress(OSError):  # it has just been closed
            connection.setsockopt(socket.IPPROTO_TCP, tcp_option, 1)


def _attempt(broker: Broker, client: Client, keepalive_s: int) -> Connected:
    answers = _open(broker, client, keepalive_s)
    try:
        answer = _await_answer(broker, client, answers)
    except InputError:
        disconnect(client)
        raise
    client.on_connect = client.on_disconnect = None
    return Connected(client, answer.limits)


def _open(broker: Broker, client: Client, keepalive_s: int) -> queue.SimpleQueue[_Answer | None]:
    """None stands for a broker that has hung up."""
    answers: queue.SimpleQueue[_Answer | None] = queue.SimpleQueue()
    client.on_socket_open = lambda opened, *_: _turn_on(opened, socket.TCP_NODELAY)
    client.on_connect = lambda _client, _data, _flags, reason, limits: answers.put(_Answer(reason, limits))
    client.on_disconnect = lambda *_: answers.put(None)
    try:
        client.connect(*broker.address, keepalive=keepalive_s)
    except ssl.SSLCertVerificationError as error:
        cause = f"its certificate is not trusted ({error.verify_message})"
        raise InputError(f"{broker.url}: cannot be reached, since {cause}; check its address and ca_file") from error
    except OSError as error:
        raise InputError(f"{broker.url}: cannot be reached ({error}); check its address and ca_file") from error
    client.loop_start()
    return answers


def _await_answer(broker: Broker, client: Client, answers: queue.SimpleQueue[_Answer | None]) -> _Answer:
    try:
        try:
            answer = answers.get(timeout=_PROMPT_S)
        except queue.Empty:
            may_be_misread = client.protocol == _MQTT_5 and not broker.uses_tls
            refusal = _refusal_of_mqtt_5(broker) if may_be_misread else None
            answer = refusal or answers.get(timeout=_TIMEOUT_S)
    except queue.Empty:
        raise _UnansweredError(f"{broker.url}: does not answer; check that it is an MQTT broker") from None
    if answer is None:
        raise _UnansweredError(f"{broker.url}: hung up; it may want a client certificate")
    if answer.reason == _UNSUPPORTED:
        raise _VersionRefusedError(f"{broker.url}: speaks neither MQTT 5 nor 3.1.1")
    if answer.reason.is_failure:
        advice = "check the username and the password_file"
        raise InputError(f"{broker.url}: refused the connection ({answer.reason}); {advice}")
    return answer


def _refusal_of_mqtt_5(broker: Broker) -> _Answer | None:
    """amqtt misreads an MQTT 5 CONNECT that has a client id, and waits for more. One with nothing in it is refused."""
    client = Broker(url=broker.url, allow_plaintext=True).client(reconnects=False)
    try:
        answer = _open(broker, client, KEEPALIVE_S).get(timeout=4 * _PROMPT_S)
    except (InputError, queue.Empty):
        answer = None
    disconnect(client)
    return answer if answer and answer.reason == _UNSUPPORTED else None
