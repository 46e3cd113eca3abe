"""A live monitor's counters, step times and trends."""

import statistics
from collections.abc import Sequence

from edge_app.core.health import Recurrence
from edge_app.core.monitor import Monitor, Step
from edge_app.core.payloads import Counters, MetricsPayload, Trends
from edge_app.offline.timing import STEP_BUDGET_S, summarize_ms
from edge_app.system.clock import timestamp
from firmware.manifest import Q15_ONE
from hw.source import Block, Frame


class Metrics:
    """Counts what one monitor does, and tells when its steps keep missing their deadline."""

    def __init__(self) -> None:
        self._counters = Counters(steps=0, decisions=0, missed_deadlines=0, overruns=0, catch_ups=0, dropped_frames=0)
        self._steps_s: list[float] = []
        self._lateness = Recurrence(times=5, within_s=1.5, over_after_s=5)
        self._has_late_step = False
        self._top_score_q15 = -1
        self._distances: list[float] = []
        self._heard_db: list[float] = []

    def count_input(self, blocks: Sequence[Block], is_behind: bool) -> None:
        if is_behind:
            self._counters["catch_ups"] += 1
        self._counters["overruns"] += sum(block.after_gap for block in blocks)
        self._counters["dropped_frames"] += sum(block.dropped for block in blocks if isinstance(block, Frame))

    def count_step(self, took_s: float, is_decision: bool) -> None:
        self._steps_s.append(took_s)
        self._counters["steps"] += 1
        if is_decision:
            self._counters["decisions"] += 1
        if took_s > STEP_BUDGET_S:
            self._counters["missed_deadlines"] += 1
            self._has_late_step = True

    def note_trends(self, monitor: Monitor, step: Step) -> None:
        if step.observed and step.observed.distance is not None:
            self._distances.append(step.observed.distance)
        if step.observed and not step.observed.situation.is_deaf:
            heard_db = monitor.baseline_watch.heard_db
            self._heard_db += [] if heard_db is None else [heard_db]
        if step.scores_q15 is not None:
            _, score_q15, _ = monitor.running_pipeline.fault_score_q15(step.scores_q15)
            self._top_score_q15 = max(self._top_score_q15, score_q15)

    def end_input(self, now_s: float) -> None:
        """Steps that were late together, on one delivery of input, are one occasion."""
        if self._has_late_step:
            self._lateness.happened(now_s)
        self._has_late_step = False

    def is_often_late(self, now_s: float) -> bool:
        return self._lateness.holds(now_s)

    def take_payload(self, monitor: Monitor, lost_events: int) -> MetricsPayload:
        """The step times are those since the last call."""
        steps_s = self._steps_s
        self._steps_s = []
        return {
            **timestamp(),
            "step_ms": summarize_ms(steps_s) if steps_s else None,
            "level_db": monitor.intake.front_end.level_db if monitor.intake and steps_s else None,
            "threads": monitor.pipeline.threads if monitor.pipeline else 0,
            "hop_ms": round(1000 * monitor.application.hop_s, 3),
            **self._counters,
            "lost_events": lost_events,
            **self._take_trends(),
        }

    def _take_trends(self) -> Trends:
        trends: Trends = {
            "fault_score": round(self._top_score_q15 / Q15_ONE, 3) if self._top_score_q15 >= 0 else None,
            "distance": round(statistics.median(self._distances), 2) if self._distances else None,
            "heard_db": round(statistics.median(self._heard_db), 1) if self._heard_db else None,
        }
        self._top_score_q15 = -1
        self._distances = []
        self._heard_db = []
        return trends
