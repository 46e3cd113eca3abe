"""Hands messages to one connection, no faster than the broker confirms them."""

import math
import time
from typing import NamedTuple

from paho.mqtt.reasoncodes import ReasonCode

from edge_app.service.outputs.mqtt.handshake import Connected
from edge_app.service.outputs.mqtt.refusals import Refusals
from edge_app.service.outputs.mqtt.send_queue import Message, SendQueue
from edge_app.service.outputs.mqtt.send_window import MIN_BYTES, Window

_MAX_UNCONFIRMED = 20  # which paho passes on at once
_EVENT_WINDOW_BYTES = 4 << 10  # at least; a few seconds on the slowest link, so that a ping still gets through
_CHECK_PERIOD_S = 30.0
_NO_SUBSCRIPTION = "edgewarden/-"


class Sent(NamedTuple):
    """A message that the broker has not confirmed yet."""

    message: Message
    at_s: float
    under_way_bytes: int
    qos: int


class Sender:
    """For one thread.

    What is not from the outbox goes at QoS 0, or the broker would queue old states for a subscriber that is away,
    and drop events for them. An UNSUBSCRIBE from nothing follows it, whose answer shows that it has arrived. Only
    now and then does a topic get QoS 1, by which a refusal shows.
    """

    def __init__(self, connected: Connected, waiting: SendQueue, refusals: Refusals) -> None:
        self._client = connected.client
        self._has_mqtt_5 = connected.has_mqtt_5
        self._waiting = waiting
        self._refusals = refusals
        self._max_unconfirmed = min(_MAX_UNCONFIRMED, getattr(connected.limits, "ReceiveMaximum", _MAX_UNCONFIRMED))
        self._max_packet_bytes: float = getattr(connected.limits, "MaximumPacketSize", math.inf)
        self.window = Window()
        self.unconfirmed: dict[int, Sent] = {}  # by packet id, the oldest first
        self._accepted_at_s: dict[str, float] = {}  # by topic
        self._round_trip_s = 0.0

    def send_what_fits(self) -> None:
        while len(self.unconfirmed) < self._max_unconfirmed:
            message = self._next()
            if not message:
                break
            if message.size_bytes > self._max_packet_bytes:
                self._refusals.refused(message.subject, f"it takes packets of {self._max_packet_bytes} bytes at most")
            else:
                self._send(message)

    def answered(self, packet_id: int, reason: ReasonCode | None, at_s: float) -> Message | None:
        """Returns the message, if it has arrived."""
        sent = self.unconfirmed.pop(packet_id, None)
        if not sent:
            return None
        message = sent.message
        self._round_trip_s = at_s - sent.at_s
        self.window.confirmed(sent.under_way_bytes, self._round_trip_s)
        if reason and reason.is_failure:
            self._accepted_at_s.pop(message.topic, None)
            self._refusals.refused(message.topic, str(reason))
            self._waiting.repeat(message.topic)
            return None
        if sent.qos or not self._has_mqtt_5:
            self._accepted_at_s[message.topic] = at_s
            self._refusals.accepted(message.topic)
            self._refusals.accepted(message.subject)
        if message.seq is not None:
            self._waiting.confirm(message.seq)
        return message

    @property
    def _under_way_bytes(self) -> int:
        return sum(sent.message.size_bytes for sent in self.unconfirmed.values())

    def _next(self) -> Message | None:
        under_way = [sent.message for sent in self.unconfirmed.values()]
        seqs = {each.seq for each in under_way}
        held = self._refusals.held()
        if event := self._waiting.next_event(held, seqs):
            # If the first on a topic is refused, no later one may have passed it.
            may_be_refused = event.topic not in self._accepted_at_s and any(m.topic == event.topic for m in under_way)
            stored_bytes = sum(each.size_bytes for each in under_way if each.seq is not None)
            has_room = stored_bytes < max(_EVENT_WINDOW_BYTES, self.window.size_bytes)
            return event if has_room and not may_be_refused else None
        room_bytes = self.window.size_bytes - self._under_way_bytes
        if room_bytes < MIN_BYTES:
            return None
        room_bytes = int(min(room_bytes, max(MIN_BYTES, self._max_packet_bytes / 2)))
        return self._waiting.take_other(held, seqs, room_bytes, self._round_trip_s)

    def _send(self, message: Message) -> None:
        now_s = time.monotonic()
        is_due_a_check = now_s - self._accepted_at_s.get(message.topic, -math.inf) > _CHECK_PERIOD_S
        qos = int(message.seq is not None or (is_due_a_check and self._has_mqtt_5))
        packet_id: int | None = self._client.publish(message.topic, message.payload, qos, message.retain).mid
        if not qos:
            _, packet_id = self._client.unsubscribe(_NO_SUBSCRIPTION)
        if packet_id is None:
            raise ConnectionResetError
        self.unconfirmed[packet_id] = Sent(message, now_s, self._under_way_bytes + message.size_bytes, qos)
