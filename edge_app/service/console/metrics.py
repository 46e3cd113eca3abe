"""/metrics, in Prometheus's text format."""

import time
from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge_app.core.baseline.confirmation import limit_of
from edge_app.core.dial import Dial
from edge_app.core.events import Payload
from edge_app.core.health import WORST_FIRST
from edge_app.core.payloads import BaselineStatus
from edge_app.ipc.messages import METRICS_PERIOD_S
from edge_app.service.state_cache import StateCache

_COUNTS = {
    "steps": "Inputs that were timed, with a decision or without",
    "decisions": "Windows that the model has judged, or without one the baseline",
    "missed_deadlines": "Steps over 35 ms",
    "overruns": "Breaks in the input",
    "catch_ups": "Times that decisions were skipped to keep up",
    "dropped_frames": "Frames that were passed over for a newer one",
    "lost_events": "Events that did not reach the service",
}
_GAUGES = {
    "level_dbfs": "The input's level",
    "fault_score": "The highest that the alarm rule was given, over the last five seconds",
    "distance": "From the baseline: the median of the last five seconds",
    "heard_db": "How far the sound has risen above normal: the median of the last five seconds",
    "distance_limit": "Beyond this distance, sound is unusual",
    "sensitivity": "From 1, the calmest, to 9",
    "confirm_seconds": "How long a fault must last, where that has been set",
}
_FRESH_S = 2 * METRICS_PERIOD_S
_QUANTILES = {"p50": "0.5", "p99": "0.99", "p99_9": "0.999", "max": "1"}


class Metrics:
    """A collector for prometheus_client, over the state cache."""

    def __init__(self, monitors: Sequence[str], state_cache: StateCache) -> None:
        self._monitors = monitors
        self._state_cache = state_cache

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"edgewarden_{name}", meaning, labels=["monitor", *labels])

        alarm = gauge("alarm_active", "1 in alarm, 0 without one, NaN if the monitor cannot tell")
        health = gauge("health", "1 for the monitor's present health", "status")
        model = gauge("model_info", "The running model", "version")
        step = gauge("step_seconds", "From new input to the pin, over the last five seconds", "quantile")
        baseline = gauge("baseline", "1 for the present status of the monitor's baseline", "status")
        gauges = {key: gauge(key, meaning) for key, meaning in _GAUGES.items()}
        counters = {
            key: CounterMetricFamily(f"edgewarden_{key}", meaning, labels=["monitor"])
            for key, meaning in (_COUNTS | {"alarms": "Alarms raised"}).items()
        }
        for name in self._monitors:
            state = self._state_cache.believed_state(name)
            metrics: Payload = dict(self._state_cache.metrics.get(name, {}))
            metrics["alarms"] = self._state_cache.alarm_counts[name]
            alarm.add_metric([name], {"active": 1, "unknown": float("nan")}.get(state["alarm"], 0))
            for status in WORST_FIRST:
                health.add_metric([name, status], state["health"] == status)
            if state.get("model"):
                model.add_metric([name, state["model"]], 1)
            for key, counter in counters.items():
                counter.add_metric([name], metrics.get(key, 0))
            if state["cause"] == "stalled":
                continue
            if "baseline" in state:
                for baseline_status in get_args(BaselineStatus):
                    baseline.add_metric([name, baseline_status], state["baseline"] == baseline_status)
            fresh = metrics if time.monotonic() - metrics.get("uptime_s", 0.0) <= _FRESH_S else {}
            if fresh.get("step_ms"):
                for key, quantile in _QUANTILES.items():
                    step.add_metric([name, quantile], fresh["step_ms"][key] / 1000)
            for key, value in (_measurements(fresh) | _settings(state)).items():
                if value is not None:
                    gauges[key].add_metric([name], value)
        yield from (alarm, health, model, step, baseline, *gauges.values(), *counters.values())


def _measurements(metrics: Payload) -> dict[str, float | None]:
    trends = {key: metrics.get(key) for key in ("fault_score", "distance", "heard_db")}
    return {"level_dbfs": metrics.get("level_db"), **trends}


def _settings(state: Payload) -> dict[str, float | None]:
    if "sensitivity" not in state:
        return {}
    dial = Dial(sensitivity=state["sensitivity"], confirm_ms=state["confirm_ms"])
    return {
        "sensitivity": dial.sensitivity,
        "confirm_seconds": None if dial.confirm_ms is None else dial.confirm_ms / 1000,
        "distance_limit": None if state.get("baseline", "none") == "none" else limit_of(dial),
    }
