"""Notes a monitor's scores as it decides, so that the effect of another setting can be told later."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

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


@dataclass(slots=True)
class _Item:
    at_s: float
    sure_s: list[float]


class ScoreRecorder:
    """A decision costs a comparison, and adds a row only if its level differs from the last one's."""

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
        self._items_in_view: dict[int, _Item] = {}
        self._passed_items: list[_Item] = []
        self._judged_at_s = -np.inf

    def add_step(self, step: Step) -> None:
        """Call it after each of the monitor's steps. What could have raised no alarm is left out."""
        monitor = self._monitor
        if monitor.pipeline is not self._pipeline:
            self._begin(monitor.pipeline)
        pipeline = self._pipeline
        if pipeline is None or self._scale is None or not monitor.is_deciding or pipeline.is_deaf:
            return
        item_scores_q15 = pipeline.judge.item_scores_q15()
        if item_scores_q15 is not None:
            self._add_items(item_scores_q15, step.at_s, self._add_decision(0, step.at_s, self._scale.hop_s))
        elif step.scores_q15 is not None:
            smoothed = pipeline.judge.smoothed_score_q15()
            if smoothed:
                self._add_decision(bisect_right(self._thresholds_q15, smoothed[1]), step.at_s, self._scale.hop_s)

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
            runs=np.array([(run.at_s, run.lasted_s, run.decisions, run.level) for run in self._runs], RUN),
            items=np.array([(item.at_s, item.sure_s) for item in self._passed_items], ITEM),
            distances=np.array(self._distances, DISTANCE),
        )
        for table in scores.tables:
            table["at_s"] += offset_s
        self._runs = []
        self._passed_items = []
        self._distances = []
        return scores

    def _add_decision(self, level: int, at_s: float, hop_s: float) -> float:
        """Returns the time that it stands for."""
        step_s = at_s - self._judged_at_s
        self._judged_at_s = at_s
        if not 0 <= step_s <= DEAF_AFTER_S:
            break_s = step_s - hop_s if 0 < step_s < _UNKNOWN_BREAK_S else _UNKNOWN_BREAK_S
            self._runs.append(_Run(at_s - hop_s - break_s, break_s, 0, BREAK))
            step_s = hop_s
        if not self._runs or self._runs[-1].level != level:
            self._runs.append(_Run(at_s - step_s, 0.0, 0, level))
        run = self._runs[-1]
        run.lasted_s += step_s
        run.decisions += 1
        return step_s

    def _add_items(self, scores_q15: Mapping[int, int], at_s: float, step_s: float) -> None:
        for number in [number for number in self._items_in_view if number not in scores_q15]:
            self._passed_items.append(self._items_in_view.pop(number))
        for number, score_q15 in scores_q15.items():
            if score_q15 < self._on_thresholds_q15[-1]:
                continue
            if number not in self._items_in_view:
                self._items_in_view[number] = _Item(at_s, [-1.0] * len(self._on_thresholds_q15))
            sure_s = self._items_in_view[number].sure_s
            for index, on_q15 in enumerate(self._on_thresholds_q15):
                if score_q15 >= on_q15:
                    sure_s[index] = 0.0 if sure_s[index] < 0 else sure_s[index] + step_s


def _scale_of(pipeline: Pipeline | None) -> Scale | None:
    if pipeline is None or not pipeline.judge.is_tunable:
        return None
    return Scale(
        model=pipeline.manifest.model_version,
        rule=pipeline.manifest.alarm_rule,
        fitted_hop_s=pipeline.manifest.hop_ms / 1000,
        hop_s=pipeline.application.hop_s,
        max_confirm_ms=pipeline.application.max_confirm_ms,
    )
