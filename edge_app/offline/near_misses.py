"""Finds where the alarm score came near the threshold, and no alarm followed."""

from dataclasses import dataclass
from pathlib import Path

from edge_app.offline.replay import Decision, ReplayStep

NEAR_SHARE = 0.5  # of the on-threshold
_OVER_AFTER_S = 1.0  # a score that wavers about the level is one near miss


@dataclass
class NearMiss:
    """Times are positions in its recording."""

    start_s: float
    end_s: float
    peak_at_s: float
    peak: float
    fault: str
    file: Path
    note: str = ""  # for an item: its result, which says which one it is


class NearMissFinder:
    """Follows one monitor's steps."""

    def __init__(self, on_threshold: float) -> None:
        self._on_threshold = on_threshold
        self._level = NEAR_SHARE * on_threshold
        self._rise: NearMiss | None = None
        self._has_alarmed = False
        self._items: list[Decision] = []  # decided at the same moment, and waiting for their results
        self._items_at_s = 0.0

    def follow(self, step: ReplayStep, file: Path) -> list[NearMiss]:
        """Returns those that have ended."""
        decision = step.decision
        if decision and not decision.is_smoothed:
            return self._follow_items(step, decision, file)
        ended = self.finish() if self._rise and step.at_s - self._rise.end_s > _OVER_AFTER_S else []
        if decision and decision.alarm_score >= self._level:
            self._extend_rise(step.at_s, decision, file)
        if self._rise and step.standing:
            self._has_alarmed = True
        return ended

    def finish(self) -> list[NearMiss]:
        """End what is under way, as at the end of a recording."""
        ended = [self._rise] if self._rise and not self._has_alarmed else []
        self._rise = None
        self._has_alarmed = False
        self._items = []
        return ended

    def _extend_rise(self, at_s: float, decision: Decision, file: Path) -> None:
        if self._rise is None or decision.alarm_score > self._rise.peak:
            start_s = self._rise.start_s if self._rise else at_s
            self._rise = NearMiss(start_s, at_s, at_s, decision.alarm_score, decision.fault, file)
        self._rise.end_s = at_s

    def _follow_items(self, step: ReplayStep, decision: Decision, file: Path) -> list[NearMiss]:
        """An item that passes narrowly counts even while another's alarm stands. One that gets no result does not."""
        at_s = step.at_s
        if at_s != self._items_at_s:
            self._items = []
        self._items_at_s = at_s
        self._items.append(decision)
        results = [event for event in step.events if event.kind == "result"]
        if not results:
            return []
        items = self._items[-len(results) :]
        self._items = []
        return [
            NearMiss(at_s, at_s, at_s, item.alarm_score, item.fault, file, result.message)
            for item, result in zip(items, results, strict=False)
            if self._level <= item.alarm_score < self._on_threshold
        ]
