"""Notes a monitor's scores as it decides, so that the effect of another setting can be told later."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge_app.core.dial import SENSITIVITIES
from edge_app.core.health import DEAF_AFTER_S
from edge_app.core.monitor import Monitor, Step
from edge_app.core.pipeline import Pipeline
from edge_app.core.score_levels import BREAK, DISTANCE, ITEM, RUN, Scale, Scores

_UNKNOWN_BREAK_S = 3600.0  # before the first decision, and where the position in the input jumps back


@dataclass(slots=True)
class _Run:
    at_s: float
    lasted_s: float
    decisions: int
    level: int
    fault: int  # the leading one's place among the judge's faults; 0 where no setting would be sure of any


@dataclass(slots=True)
class _Item:
    at_s: float
    sensitivity: int
    sure_s: float = 0.0
    has_row: bool = False


class ScoreRecorder:
    """A decision costs a comparison, and adds a row only if its level or its leading fault is new."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._baseline = ""
        self._distances: list[tuple[float, float]] = []
        self._begin(monitor.pipeline)

    def _begin(self, pipeline: Pipeline | None) -> None:
        self._pipeline = pipeline
        self._scale = _scale_of(pipeline)
        self._thresholds_q15 = self._scale.thresholds_q15() if self._scale else []
        self._on_thresholds_q15 = [rule.on_q15 for rule in self._scale.rules()] if self._scale else []
        self._runs: list[_Run] = []
        self._items_in_view: dict[tuple[int, int], _Item] = {}  # by number and sensitivity
        self._item_rows: list[tuple[float, int, float]] = []
        self._judged_at_s = -np.inf

    def add_step(self, step: Step) -> None:
        """Call it after each of the monitor's steps. What could have raised no alarm is left out."""
        monitor = self._monitor
        if monitor.pipeline is not self._pipeline:
            self._begin(monitor.pipeline)
        baseline = monitor.baseline_watch.baseline
        if step.observed:
            if baseline and baseline.is_confirmed and monitor.is_deciding:
                self.add_distance(step.at_s, step.observed.alarm_distance, baseline.version)
            return
        pipeline = self._pipeline
        if pipeline is None or self._scale is None or monitor.is_held_back or pipeline.is_deaf:
            return
        item_scores_q15 = pipeline.judge.item_scores_q15()
        if item_scores_q15 is not None:
            step_s = self._add_decision(0, 0, step.at_s, self._scale.hop_s)
            self._add_items(item_scores_q15, step.at_s, step_s, self._scale.limits.max_confirm_ms / 1000)
        elif step.scores_q15 is not None:
            smoothed = pipeline.judge.smoothed_score_q15()
            if smoothed:
                label, score_q15 = smoothed
                level = bisect_right(self._thresholds_q15, score_q15)
                fault = pipeline.judge.faults.index(label) if score_q15 >= self._on_thresholds_q15[-1] else 0
                self._add_decision(level, fault, step.at_s, self._scale.hop_s)

    def add_distance(self, at_s: float, distance: float, baseline: str) -> None:
        """Twice a second, while it could raise an alarm. Distances from an earlier `baseline` no longer count."""
        if baseline != self._baseline:
            self._baseline = baseline
            self._distances = []
        self._distances.append((at_s, distance))

    def take_scores(self, offset_s: float = 0.0) -> Scores:
        """All since the last call. `offset_s` is added to each position in the input, to give a time."""
        if self._monitor.pipeline is not self._pipeline:
            self._begin(self._monitor.pipeline)
        scores = Scores(
            self._scale,
            self._baseline,
            runs=np.array([(run.at_s, run.lasted_s, run.decisions, run.level, run.fault) for run in self._runs], RUN),
            items=np.array(self._item_rows, ITEM),
            distances=np.array(self._distances, DISTANCE),
        )
        for table in scores.tables:
            table["at_s"] += offset_s
        self._runs = []
        self._item_rows = []
        self._distances = []
        return scores

    def _add_decision(self, level: int, fault: int, at_s: float, hop_s: float) -> float:
        """Returns the time that it stands for."""
        step_s = at_s - self._judged_at_s
        self._judged_at_s = at_s
        if not 0 <= step_s <= DEAF_AFTER_S:
            break_s = step_s - hop_s if 0 < step_s < _UNKNOWN_BREAK_S else _UNKNOWN_BREAK_S
            self._runs.append(_Run(at_s - hop_s - break_s, break_s, 0, BREAK, 0))
            step_s = hop_s
        if not self._runs or (self._runs[-1].level, self._runs[-1].fault) != (level, fault):
            self._runs.append(_Run(at_s - step_s, 0.0, 0, level, fault))
        run = self._runs[-1]
        run.lasted_s += step_s
        run.decisions += 1
        return step_s

    def _add_items(self, scores_q15: Mapping[int, int], at_s: float, step_s: float, longest_s: float) -> None:
        """An item's row is due when it has gone, or when any confirmation would be over: a stuck lump never goes."""
        for number, score_q15 in scores_q15.items():
            for sensitivity, on_q15 in zip(SENSITIVITIES, self._on_thresholds_q15, strict=True):
                if score_q15 < on_q15:
                    continue
                item = self._items_in_view.get((number, sensitivity))
                if item is None:
                    self._items_in_view[number, sensitivity] = _Item(at_s, sensitivity)
                else:
                    item.sure_s += step_s
        for key, item in list(self._items_in_view.items()):
            has_gone = key[0] not in scores_q15
            if not item.has_row and (has_gone or item.sure_s >= longest_s):
                item.has_row = True
                self._item_rows.append((item.at_s, item.sensitivity, item.sure_s))
            if has_gone:
                del self._items_in_view[key]


def _scale_of(pipeline: Pipeline | None) -> Scale | None:
    if pipeline is None or not pipeline.judge.is_tunable:
        return None
    return Scale(
        model=pipeline.manifest.model_version,
        rule=pipeline.manifest.alarm_rule,
        fitted_hop_s=pipeline.manifest.hop_ms / 1000,
        hop_s=pipeline.application.hop_s,
        limits=pipeline.application.dial_limits,
    )
