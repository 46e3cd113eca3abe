"""What waits to be sent, and whose turn it is.

Events go first, then replies. The rest take turns, and only the newest of each state and metrics waits.
"""

import base64
import json
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from edge_app.core.events import Payload
from edge_app.service.outputs.mqtt.payloads import PiecePayload
from edge_app.system.clock import unix_s_of, utc

LONGEST_VALID_S = 30.0
# Each of these has one turn, beside one for every retained topic
_METRICS = "metrics"
_EVIDENCE = "evidence"
_MAX_REPLIES = 100
_MAX_PIECES = 16
_PIECE_OVERHEAD_BYTES = 100
_REFRESH_S = 1.0  # of a state


class Message(NamedTuple):
    """One MQTT message, ready to be published."""

    topic: str
    payload: str
    retain: bool = False
    seq: int | None = None  # its place in the outbox

    @property
    def size_bytes(self) -> int:
        return len(self.topic.encode()) + len(self.payload) + 9  # JSON is ASCII; MQTT's headers

    @property
    def subject(self) -> str:
        """For a refusal of this message alone."""
        return self.topic if self.seq is None else f"message {self.seq} on {self.topic}"

    def is_among(self, subjects: Collection[str]) -> bool:
        return self.topic in subjects or self.subject in subjects


class Piece(NamedTuple):
    """Of a file. What the link has no room for is cut off, and the asker goes on from there."""

    topic: str
    command_id: str | None
    offset: int
    data: bytes


def compact(payload: Mapping[str, object]) -> str:
    return json.dumps(payload, separators=(",", ":"))


class SendQueue:
    """Safe to call from any thread."""

    def __init__(self, expects_event: Callable[[], bool]) -> None:
        """`expects_event` says whether one is being stored, and is about to be offered."""
        self._expects_event = expects_event
        self._lock = threading.Lock()
        self._events: list[Message] = []
        self._stored_metrics: list[Message] = []
        self._confirmed: set[int] = set()  # but not yet dropped from the outbox
        self._replies: deque[Message] = deque(maxlen=_MAX_REPLIES)
        self._pieces: deque[Piece] = deque(maxlen=_MAX_PIECES)
        self._metrics: dict[str, Mapping[str, object]] = {}
        self._retained: dict[str, Payload] = {}
        self._turns: OrderedDict[str, float] = OrderedDict()  # with the time since which each has waited
        self._waits_s: deque[float] = deque([0.0], maxlen=16)

    def offer_stored(self, events: Sequence[Message], metrics: Sequence[Message]) -> None:
        """The outbox's oldest, in place of those offered before."""
        with self._lock:
            self._events = [each for each in events if each.seq not in self._confirmed]
            self._stored_metrics = [each for each in metrics if each.seq not in self._confirmed]
            if metrics:
                self._line_up(_METRICS)

    def confirm(self, seq: int) -> None:
        with self._lock:
            self._confirmed.add(seq)
            self._events = [each for each in self._events if each.seq != seq]
            self._stored_metrics = [each for each in self._stored_metrics if each.seq != seq]

    def take_confirmed(self) -> set[int]:
        with self._lock:
            confirmed = self._confirmed
            self._confirmed = set()
        return confirmed

    def add_reply(self, topic: str, payload: Mapping[str, object]) -> None:
        with self._lock:
            self._replies.append(Message(topic, compact(payload)))

    def add_piece(self, piece: Piece) -> None:
        with self._lock:
            self._pieces.append(piece)
            self._line_up(_EVIDENCE)

    def set_metrics(self, topic: str, payload: Mapping[str, object]) -> None:
        with self._lock:
            self._metrics[topic] = payload
            self._line_up(_METRICS)

    def set_retained(self, topic: str, payload: Mapping[str, object], is_urgent: bool) -> bool:
        """Returns whether it has changed."""
        with self._lock:
            if self._retained.get(topic) == payload:
                return False
            self._retained[topic] = dict(payload)
            self._line_up(topic)
            if is_urgent:
                self._turns.move_to_end(topic, last=False)
        return True

    def repeat(self, topic: str) -> None:
        with self._lock:
            if topic in self._retained:
                self._line_up(topic)

    def start_over(self, first_topic: str) -> None:
        """For a new connection, to a broker that may have forgotten all. The largest messages go last."""
        with self._lock:
            topics = sorted(
                self._retained, key=lambda topic: (topic != first_topic, len(compact(self._retained[topic])))
            )
            self._turns = OrderedDict.fromkeys([*topics, _METRICS], time.monotonic())
            self._pieces.clear()

    def has_news(self, held: Collection[str]) -> bool:
        """Whether a reply or a retained message waits."""
        with self._lock:
            return bool(self._replies) or any(turn in self._retained and turn not in held for turn in self._turns)

    @property
    def largest_event_bytes(self) -> int:
        with self._lock:
            return max((each.size_bytes for each in self._events), default=0)

    def next_event(self, held: Collection[str], under_way: Collection[int | None]) -> Message | None:
        """It stays until it is confirmed."""
        with self._lock:
            return _first_of(self._events, held, under_way)

    def take_other(
        self, held: Collection[str], under_way: Collection[int | None], room_bytes: int, round_trip_s: float
    ) -> Message | None:
        if self._expects_event():
            return None
        with self._lock:
            if _first_of(self._events, held, under_way):  # it has just come
                return None
            if self._replies:
                return self._replies.popleft()
            for turn in [turn for turn in self._turns if turn not in held]:
                waited_s = time.monotonic() - self._turns.pop(turn)
                if turn == _METRICS:
                    message = self._take_metrics(held, under_way)
                elif turn == _EVIDENCE:
                    message = self._take_piece(room_bytes)
                else:
                    message = self._take_retained(turn, waited_s, round_trip_s)
                if message:
                    return message
        return None

    def _line_up(self, turn: str) -> None:
        self._turns.setdefault(turn, time.monotonic())

    def _take_metrics(self, held: Collection[str], under_way: Collection[int | None]) -> Message | None:
        message = _first_of(self._stored_metrics, held, under_way)
        topic = next((topic for topic in self._metrics if topic not in held), None)
        if topic and not message:
            message = Message(topic, compact(self._metrics.pop(topic)))
        if message:
            self._line_up(_METRICS)
        return message

    def _take_piece(self, room_bytes: int) -> Message:
        piece = self._pieces.popleft()
        if self._pieces:
            self._line_up(_EVIDENCE)
        data = piece.data[: (room_bytes - _PIECE_OVERHEAD_BYTES) * 3 // 4]
        fields: PiecePayload = {"id": piece.command_id, "offset": piece.offset, "data": base64.b64encode(data).decode()}
        return Message(piece.topic, compact(fields))

    def _take_retained(self, topic: str, waited_s: float, round_trip_s: float) -> Message:
        payload = self._retained[topic]
        if "valid_s" in payload:
            self._waits_s.append(waited_s)
            payload = _with_validity(payload, max(self._waits_s) + _REFRESH_S, round_trip_s)
        return Message(topic, compact(payload), retain=True)


def _first_of(messages: Sequence[Message], held: Collection[str], under_way: Collection[int | None]) -> Message | None:
    waiting = (each for each in messages if each.seq not in under_way)
    return next((each for each in waiting if not each.is_among(held)), None)


def _with_validity(state: Payload, period_s: float, round_trip_s: float) -> Payload:
    """A state holds for two of the periods at which the link carries it, less the age at which it will arrive."""
    lifetime_s = min(LONGEST_VALID_S, max(state["valid_s"], math.ceil(2 * period_s)))
    age_s = time.monotonic() - state["uptime_s"] + round_trip_s
    late_s = max(0, math.floor(age_s - _REFRESH_S))
    made_at_s = unix_s_of(state["time"])
    return state | {"valid_s": float(max(0, lifetime_s - late_s)), "expires": utc(made_at_s + lifetime_s)}
