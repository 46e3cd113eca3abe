"""/metrics, in Prometheus's text format."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge_app.core.events import Payload
from edge_app.core.health import WORST_FIRST
from edge_app.service.state_cache import StateCache

_COUNTS = {
    "steps": "Inputs that were timed, with a decision or without",
    "decisions": "Windows that the model has judged",
    "missed_deadlines": "Steps over 35 ms",
    "overruns": "Breaks in the input",
    "catch_ups": "Times that decisions were skipped to keep up",
    "dropped_frames": "Frames that were passed over for a newer one",
    "lost_events": "Events that did not reach the service",
}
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
        level = gauge("level_dbfs", "The input's level")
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
            if "model" in state:
                model.add_metric([name, state["model"]], 1)
            if metrics.get("step_ms") and state["cause"] != "stalled":
                level.add_metric([name], metrics["level_db"])
                for key, quantile in _QUANTILES.items():
                    step.add_metric([name, quantile], metrics["step_ms"][key] / 1000)
            for key, counter in counters.items():
                counter.add_metric([name], metrics.get(key, 0))
        yield from (alarm, health, model, step, level, *counters.values())
