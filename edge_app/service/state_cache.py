"""What the service last heard of each monitor, and whether that can still be believed."""

import time
from collections import Counter

from edge_app.core.events import Payload
from edge_app.ipc.messages import STATE_VALID_S

_FRESH_S = 2.0  # a state comes every second


class StateCache:
    def __init__(self) -> None:
        self.states: dict[str, Payload] = {}
        self.metrics: dict[str, Payload] = {}
        self.alarms: Counter[str] = Counter()
        self.heard_at_s = time.monotonic()

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self.heard_at_s > STATE_VALID_S

    def believed_state(self, monitor: str) -> Payload:
        """The last word of an alarm is worth keeping, and that of normal work is not."""
        state = self.states.get(monitor)
        if state is None:
            return {"label": "unknown", "alarm": "unknown", "health": "check", "cause": "starting"}
        if time.monotonic() - state["uptime_s"] <= _FRESH_S:
            return state
        unknown = {} if state["alarm"] == "active" else {"label": "unknown", "alarm": "unknown"}
        return {**state, **unknown, "confidence": None, "health": "failure", "cause": "stalled"}
