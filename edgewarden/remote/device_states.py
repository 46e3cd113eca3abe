"""What `watch` has received under one device's name, and how much of it can still be believed."""

import math
import time
from collections import defaultdict
from typing import NamedTuple

from edge_app.core.dial import OWN_SENSITIVITY
from edge_app.core.events import Payload
from edge_app.core.stale_state import stale_fields
from edge_app.ipc.messages import STATE_VALID_S
from edge_app.service.outputs.mqtt.send_queue import LONGEST_VALID_S
from edge_app.system.clock import unix_s_of
from edgewarden.printable import printable

_STATE_KEYS = ("alarm", "label", "alarm_state", "health", "cause")
_ACTIVE_ALARM_STATES = ("unacknowledged", "acknowledged", "latched")
_MAX_DRIFT = 1e-3  # between two monotonic clocks
_CLASH_SHOWS_S = 20.0
_KEPT_INSTANCES = 4


class Row(NamedTuple):
    """One monitor, as text that is safe to print."""

    device: str
    monitor: str
    alarm: str
    label: str
    alarm_state: str
    health: str
    cause: str
    location: str = ""
    dial: str = ""  # empty at the default
    priority: str = ""  # of the alarm that is active
    baseline: str = ""  # "not yet monitoring", "learning" with the time left, or "provisional"

    @property
    def urgency(self) -> int:
        """From 0, an alarm that nobody has acknowledged, to 4, normal work."""
        if self.alarm == "active" or self.alarm_state == "returned":
            return 0 if self.alarm_state in ("unacknowledged", "latched") else 1
        if self.health != "ok":
            return 2
        return 4 if (self.alarm, self.alarm_state) == ("normal", "normal") else 3


class _Received(NamedTuple):
    state: Payload
    is_retained: bool
    at_s: float
    fresh_until_s: float


class DeviceStates:
    """The status and states under one name. Each run of a device has its own `instance`, by which a clash shows."""

    def __init__(self) -> None:
        self.states: dict[str, dict[str, _Received]] = defaultdict(dict)  # by monitor and instance, the newest last
        self._is_offline = False
        self._listed_monitors: set[str] = set()  # a monitor that was removed leaves its retained state behind
        self._instances: list[str] = []  # the latest that have published, each once and the newest last
        self._clash_until_s = -math.inf
        self._least_lags_s: dict[str, tuple[float, float]] = {}  # by instance, with when it was seen

    def take_status(self, status: Payload, is_retained: bool, now_s: float) -> None:
        self._is_offline = status.get("status") == "offline"
        monitors = status.get("monitors")
        if isinstance(monitors, dict) and status.get("health") != "check":
            self._listed_monitors = set(monitors)
        if status.get("name_clash") is True:
            self._clash_until_s = now_s + _CLASH_SHOWS_S
        if status.get("status") == "online" and not is_retained:
            self._note_instance(_instance(status), now_s)

    def take_state(self, monitor: str, state: Payload, is_retained: bool, now_s: float) -> None:
        instance = _instance(state)
        fresh_until_s = -math.inf
        if not is_retained:
            self._note_instance(instance, now_s)
            fresh_until_s = now_s + min(_valid_s(state) - self._delay_s(state, now_s), _until_expiry_s(state))
        earlier = self.states[monitor].items()
        self.states[monitor] = {key: each for key, each in earlier if key != instance and key in self._instances}
        self.states[monitor][instance] = _Received(state, is_retained, now_s, fresh_until_s)

    def awaits_a_state(self, now_s: float) -> bool:
        if self._is_offline:
            return False
        return any(each.is_retained and now_s - each.at_s < _valid_s(each.state) for _, each in self._shown(now_s))

    def rows(self, name: str, now_s: float) -> list[Row]:
        """A device of which no state is known has one row all the same."""
        shown = self._shown(now_s) or [("", _Received({}, True, now_s, -math.inf))]
        rows = []
        for monitor, received in shown:
            cells = [name, monitor, *self._cells(received, now_s)]
            state = received.state
            baseline = "" if self._why_not_believed(received, now_s) else _baseline_text(state)
            cells += [state.get("location") or "", _dial_text(state), state.get("priority") or "", baseline]
            rows.append(Row(*map(printable, cells)))
        return rows

    def _shown(self, now_s: float) -> list[tuple[str, _Received]]:
        """In a clash, the states of both devices."""
        count = 2 if now_s < self._clash_until_s else 1
        shown = []
        for monitor, by_instance in self.states.items():
            newest = list(by_instance.values())[-count:]
            is_removed = bool(self._listed_monitors) and monitor not in self._listed_monitors
            shown += [(monitor, each) for each in newest if not (each.is_retained and is_removed)]
        return shown

    def _cells(self, received: _Received, now_s: float) -> list[object]:
        cells = {key: received.state.get(key) or "" for key in _STATE_KEYS}
        cause = self._why_not_believed(received, now_s)
        if cause:
            cells.update(stale_fields(cells["alarm"], cause))
        if cells["alarm"] == "unknown" and cells["alarm_state"] in _ACTIVE_ALARM_STATES:  # a stopped device says so
            cells["alarm"] = "active"
        return [cells[key] for key in _STATE_KEYS]

    def _why_not_believed(self, received: _Received, now_s: float) -> str | None:
        if now_s < self._clash_until_s:
            return "name_clash"
        if self._is_offline:
            return "offline"
        return "stale" if now_s >= received.fresh_until_s else None

    def _note_instance(self, instance: str, now_s: float) -> None:
        """After a restart, the earlier instance never publishes again. If it does, there are two devices."""
        if instance in self._instances[:-1]:
            self._clash_until_s = now_s + _CLASH_SHOWS_S
        others = [each for each in self._instances[1 - _KEPT_INSTANCES :] if each != instance]
        self._instances = [*others, instance]

    def _delay_s(self, state: Payload, now_s: float) -> float:
        """How much longer it took to arrive than the quickest of that instance's. This needs no wall clock."""
        instance = _instance(state)
        uptime_s = state.get("uptime_s")
        if not isinstance(uptime_s, int | float):
            return 0.0
        lag_s = now_s - uptime_s
        least_s, seen_at_s = self._least_lags_s.get(instance, (lag_s, now_s))
        # Older software names no instance, so its restart shows only in that its uptime begins again.
        has_rebooted = not instance and uptime_s < seen_at_s - least_s - 2 * LONGEST_VALID_S
        least_s = lag_s if has_rebooted else min(lag_s, least_s + _MAX_DRIFT * (now_s - seen_at_s))
        self._least_lags_s = {key: each for key, each in self._least_lags_s.items() if key in self._instances}
        self._least_lags_s[instance] = (least_s, now_s)
        return lag_s - least_s


def _dial_text(state: Payload) -> str:
    settings = []
    if state.get("sensitivity", OWN_SENSITIVITY) != OWN_SENSITIVITY:
        settings.append(f"sensitivity {state['sensitivity']}")
    if state.get("confirm_ms") is not None:
        settings.append(f"confirm {state['confirm_ms']} ms")
    return ", ".join(settings)


def _baseline_text(state: Payload) -> str:
    """Only what waits for a person, or is under way."""
    left_s = state.get("learning_left_s")
    if isinstance(left_s, int):
        return f"learning, {left_s // 60}:{left_s % 60:02} left"
    if state.get("cause") == "no_model" and "baseline" in state:
        return "not yet monitoring"
    return "provisional" if state.get("baseline") == "provisional" else ""


def _instance(payload: Payload) -> str:
    return str(payload.get("instance", ""))


def _valid_s(state: Payload) -> float:
    valid_s = state.get("valid_s")
    return min(valid_s, LONGEST_VALID_S) if isinstance(valid_s, int | float) else STATE_VALID_S


def _until_expiry_s(state: Payload) -> float:
    if state.get("time_trusted") is not True:
        return math.inf
    try:
        return unix_s_of(str(state.get("expires"))) - time.time()
    except ValueError:
        return math.inf
