"""The service's end of the live feed: who looks or records, and what has come for them."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edge_app.core.events import Payload, View
from edge_app.core.payloads import JsonObject
from edge_app.ipc.messages import StreamRequest
from hw.errors import InputError
from hw.source import Block

_LEASE_S = 5.0  # whoever has not asked for this long has gone
_TRAIL_S = 10.0
_TRAIL_KEYS = ("wave", "fault", "distance", "is_alarm", "is_deciding")
_MAX_RECORDINGS = 8


@dataclass
class _Recording:
    monitor: str
    asked_at_s: float = 0.0
    blocks: list[Block] = field(default_factory=list)


class LiveFeed:
    """Asks the monitors for views and input only while someone wants them. Safe to call from any thread."""

    def __init__(self, monitors: Sequence[str], send: Callable[[StreamRequest], object]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._requests = {name: StreamRequest(name) for name in monitors}
        self._looked_at_s = -_LEASE_S
        self._views: dict[str, tuple[float, Payload]] = {}
        self._trails: dict[str, deque[tuple[float, Payload]]] = defaultdict(deque)
        self._recordings: dict[str, _Recording] = {}

    def look(self, monitor: str, in_detail: bool) -> Payload | None:
        with self._lock:
            self._looked_at_s = now_s = time.monotonic()
            if monitor not in self._views:
                return None
            at_s, view = self._views[monitor]
            if not in_detail:
                return {"age_s": round(now_s - at_s, 2), **{key: view.get(key) for key in ("fault", "on", "level_db")}}
            trail = [{**point, "age_s": round(now_s - point_at_s, 3)} for point_at_s, point in self._trails[monitor]]
            return {**view, "age_s": round(now_s - at_s, 2), "trail": trail}

    def listen(self, recording_id: str, monitor: str) -> list[Block]:
        """What has come since this listener last asked."""
        with self._lock:
            if recording_id not in self._recordings and len(self._recordings) >= _MAX_RECORDINGS:
                raise InputError(f"{_MAX_RECORDINGS} recordings are under way already")
            recording = self._recordings.setdefault(recording_id, _Recording(monitor))
            blocks = recording.blocks
            recording.blocks = []
            recording.asked_at_s = time.monotonic()
            return blocks

    def take_view(self, monitor: str, view: View, findings: JsonObject) -> None:
        now_s = time.monotonic()
        shown = {**view.render(), **findings}
        with self._lock:
            self._views[monitor] = (now_s, shown)
            trail = self._trails[monitor]
            if "wave" in shown:
                trail.append((now_s, {key: shown.get(key) for key in _TRAIL_KEYS}))
                while now_s - trail[0][0] > _TRAIL_S:
                    trail.popleft()

    def take_blocks(self, monitor: str, blocks: Sequence[Block]) -> None:
        with self._lock:
            for recording in self._recordings.values():
                if recording.monitor == monitor:
                    recording.blocks += blocks

    def tend(self, now_s: float) -> None:
        with self._lock:
            self._recordings = {
                key: each for key, each in self._recordings.items() if now_s - each.asked_at_s < _LEASE_S
            }
            recorded = {recording.monitor for recording in self._recordings.values()}
            for name, before in self._requests.items():
                request = StreamRequest(name, view=now_s - self._looked_at_s < _LEASE_S, input=name in recorded)
                if request != before:
                    self._requests[name] = request
                    self._send(request)
