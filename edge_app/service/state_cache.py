"""What the service last heard of each monitor, and whether that can still be believed."""

import time
from collections import Counter

from edge_app.core.events import Payload
from edge_app.core.payloads import EventPayload, MetricsPayload, StatePayload
from edge_app.core.stale_state import stale_fields
from edge_app.ipc.messages import STATE_VALID_S
from edge_app.system.clock import expiring_timestamp

_FRESH_S = 2.0  # a state comes every second


class StateCache:
    """The newest state and metrics of each monitor, for outputs that answer polls."""

    def __init__(self) -> None:
        self.states: dict[str, StatePayload] = {}
        self.metrics: dict[str, MetricsPayload] = {}
        self.alarm_counts: Counter[str] = Counter()
        self.heard_at_s = time.monotonic()

    @property
    def is_stalled(self) -> bool:
        """Whether the real-time process has been silent for as long as a state is valid."""
        return time.monotonic() - self.heard_at_s > STATE_VALID_S

    def take_event(self, event: EventPayload) -> None:
        if event["kind"] == "alarm":
            self.alarm_counts[event["monitor"]] += 1

    def believed_state(self, monitor: str) -> Payload:
        """Before the monitor's first report it has only `label`, `alarm`, `health` and `cause`."""
        state = self.states.get(monitor)
        if state is None:
            return {"label": "unknown", "alarm": "unknown", "health": "check", "cause": "starting"}
        if time.monotonic() - state["uptime_s"] <= _FRESH_S:
            return dict(state)
        return {**state, **stale_fields(state["alarm"], "stalled")}


def as_stopped(state: StatePayload) -> StatePayload:
    """A monitor's last word. Its `alarm_state` still shows an alarm that was active."""
    return {
        **state,
        **expiring_timestamp(STATE_VALID_S),
        "label": "unknown",
        "confidence": None,
        "alarm": "unknown",
        "health": "failure",
        "cause": "stopped",
    }
