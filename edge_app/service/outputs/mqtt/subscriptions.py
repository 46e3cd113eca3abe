"""Keeps one connection's subscriptions, and finds out which of them the broker refuses."""

import logging
import math
import time
from collections.abc import Collection

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from edge_app.service.outputs.mqtt.refusals import Refusals

PING = b'{"command":"ping"}'
_ECHO_S = 5.0
log = logging.getLogger(__name__)


def _subject(topic: str) -> str:
    return f"the subscription to {topic}"


class Subscriptions:
    """For one thread."""

    def __init__(self, client: Client, refusals: Refusals, optional: str) -> None:
        """A refusal of the topic `optional` is no ill health, since older access rules do not grant it."""
        self._client = client
        self._refusals = refusals
        self._optional = optional
        self._asked: set[str] = set()
        self._unanswered: dict[int, tuple[str, float]] = {}  # by packet id, with when it was sent

    def keep(self, wanted: Collection[str]) -> None:
        held = self._refusals.held()
        for topic in wanted:
            if topic not in self._asked and _subject(topic) not in held:
                self._asked.add(topic)
                _, packet_id = self._client.subscribe(topic, qos=1)
                self._unanswered[packet_id or 0] = topic, time.monotonic()
        for topic in self._asked.difference(wanted):
            self.end(topic)

    def end(self, topic: str) -> None:
        if topic in self._asked:
            self._asked.remove(topic)
            self._client.unsubscribe(topic)

    def answered(self, packet_id: int, reason: ReasonCode, at_s: float) -> float:
        """Returns the round trip."""
        topic, sent_at_s = self._unanswered.pop(packet_id)
        if not reason.is_failure:
            self._refusals.accepted(_subject(topic))
        elif topic == self._optional:
            log.warning("The broker refuses %s, so a second device of this name goes unnoticed here", _subject(topic))
        else:
            self._asked.discard(topic)
            self._refusals.refused(_subject(topic), str(reason))
        return at_s - sent_at_s


class CommandCheck:
    """Mosquitto's acl_file grants any subscription, and then withholds its messages. So the device sends itself one.

    It needs MQTT 5, and is given up for good under rules that do not let the device write to its command topic.
    """

    def __init__(self, topic: str, refusals: Refusals) -> None:
        self._topic = topic
        self._refusals = refusals
        self._subject = f"to pass on {topic}"
        self._is_allowed = True
        self._is_due = self._has_echoed = False
        self._packet_id: int | None = None
        self._echo_by_s = math.inf

    def start(self) -> None:
        """On a new connection."""
        self._is_due = self._is_allowed
        self._packet_id = None
        self._echo_by_s = math.inf

    def tend(self, client: Client) -> None:
        if time.monotonic() > self._echo_by_s:
            self._refusals.refused(self._subject, "a ping did not come back")
            self.start()
        if self._is_due and self._subject not in self._refusals.held():
            # Some brokers refuse by hanging up, so it counts as forbidden until it is confirmed.
            self._is_due = self._has_echoed = self._is_allowed = False
            self._packet_id = client.publish(self._topic, PING, qos=1).mid

    def answered(self, packet_id: int, reason: ReasonCode) -> None:
        if packet_id == self._packet_id:
            self._packet_id = None
            self._is_allowed = not reason.is_failure
            if self._is_allowed and not self._has_echoed:
                self._echo_by_s = time.monotonic() + _ECHO_S

    def echoed(self) -> None:
        self._has_echoed = True
        self._echo_by_s = math.inf
        self._refusals.accepted(self._subject)
