"""What a replay has found, for its summary and its report. Its size does not grow with the length of the input.

Several recordings lie end to end on one time line.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, cast

from edge_app.core.baseline.observer import PERIOD_S
from edge_app.core.baseline.watch import Observed
from edge_app.core.events import Event
from edge_app.offline.near_misses import NearMiss, NearMissFinder
from edge_app.offline.replay import Decision, ReplayStep
from edge_app.offline.thinning import Stretches, ThinnedCurve
from firmware.manifest import Q15_ONE, AlarmRule

TREND_KINDS = ("worse", "drift")
_MOST_EVENTS = 1000
_MOST_HEALTH_EVENTS = 300
_MOST_NEAR_MISSES = 100
# For all monitors together
_MOST_POINTS = 24_000
_MOST_STRETCHES = 1000


class Place(NamedTuple):
    """Where something happened."""

    monitor: str
    file: Path
    at_s: float  # in its recording
    timeline_s: float


class Lanes:
    """By name, the stretches of the time line in which each of several conditions held."""

    def __init__(self, most_stretches: int) -> None:
        self.stretches: dict[str, Stretches] = defaultdict(lambda: Stretches(most_stretches))
        self._since_s: dict[str, float] = {}

    def hold(self, names: Sequence[str], timeline_s: float) -> None:
        """From now on, these hold and no others."""
        if not (names or self._since_s):
            return
        for name in self._since_s.keys() - names:
            self.stretches[name].add(self._since_s.pop(name), timeline_s)
        for name in names:
            self._since_s.setdefault(name, timeline_s)


class ScoreLog:
    """A model's alarm scores and near misses."""

    def __init__(self, rule: AlarmRule, most_points: int, most_stretches: int) -> None:
        self.rule = rule
        self.on_threshold = rule.on_q15 / Q15_ONE
        self.off_threshold = rule.off_q15 / Q15_ONE
        self.curve = ThinnedCurve(most_points)
        self.near_miss_stretches = Stretches(most_stretches)
        self.near_miss_finder = NearMissFinder(self.on_threshold)
        self.near_misses = 0
        self.peak: float | None = None  # None while nothing has been judged
        self.is_smoothed = True

    def extend_curve(self, decision: Decision, timeline_s: float) -> None:
        self.is_smoothed = decision.is_smoothed
        if not decision.is_smoothed:
            self.curve.break_line()
        self.curve.extend(timeline_s, decision.alarm_score)


class DistanceLog:
    """How far the sound was from the baseline."""

    def __init__(self, limit: float, most_points: int, most_stretches: int) -> None:
        self.limit = limit
        self.curve = ThinnedCurve(most_points)
        self.rest = Stretches(most_stretches, joined_gap_s=PERIOD_S / 2)
        self.peak: float | None = None  # None while no work has been judged
        self.judged_s = 0.0
        self.beyond_limit_s = 0.0
        self._added_at_s = 0.0

    def add(self, observed: Observed, timeline_s: float) -> None:
        period_s = min(PERIOD_S, timeline_s - self._added_at_s)  # at some rates it is a little shorter
        self._added_at_s = timeline_s
        if observed.finding == "rest":
            self.rest.add(timeline_s - period_s, timeline_s)
        if observed.distance is None:
            return
        self.peak = max(self.peak or 0.0, observed.distance)
        self.curve.extend(timeline_s, observed.distance)
        self.judged_s += period_s
        if observed.distance > self.limit:
            self.beyond_limit_s += period_s


class MonitorLog:
    """One monitor's alarms, health and trends, with its scores if it has a model and its distances if a baseline."""

    def __init__(self, rule: AlarmRule | None, limit: float | None, most_points: int, most_stretches: int) -> None:
        self.scores = ScoreLog(rule, most_points, most_stretches) if rule else None
        self.distances = DistanceLog(limit, most_points // 2, most_stretches) if limit else None
        self.alarm_lanes = Lanes(most_stretches)
        self.health_lanes = Lanes(most_stretches)
        self.trend_marks = {kind: Stretches(most_stretches) for kind in TREND_KINDS}
        self.alarms: Counter[str] = Counter()  # by label
        self.kinds: Counter[str] = Counter()  # of all events
        self.most_grown_db = 0.0

    def add_event(self, event: Event, timeline_s: float) -> None:
        self.kinds[event.kind] += 1
        if event.kind == "alarm":
            self.alarms[event.label or ""] += 1
        elif event.kind == "health":
            self.health_lanes.hold([] if event.status == "ok" else [f"{event.status} ({event.cause})"], timeline_s)
        elif event.kind in TREND_KINDS:
            self.trend_marks[event.kind].add(timeline_s, timeline_s)
            self.most_grown_db = max(self.most_grown_db, cast(float, event.details.get("grown_db", 0.0)))

    def end_recording(self, timeline_s: float) -> None:
        self.alarm_lanes.hold([], timeline_s)
        self.health_lanes.hold([], timeline_s)
        for log in (self.scores, self.distances):
            if log:
                log.curve.break_line()


@dataclass
class RecordingLog:
    """One recording's totals, over all monitors."""

    path: Path
    start_s: float  # on the time line
    duration_s: float = 0.0
    alarms: int = 0
    near_misses: int = 0
    is_judged: bool = False
    peak: float | None = None  # of the alarm score
    peak_distance: float | None = None


class EventList:
    """The first events of some kind, and how many there were."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.first: list[tuple[Place, Event]] = []
        self.count = 0

    def add(self, place: Place, event: Event) -> None:
        self.count += 1
        if len(self.first) < self._most:
            self.first.append((place, replace(event, details={}, evidence=None)))  # those two may be large


class ReplayLog:
    """Collects what a replay finds. Call `begin`, `add` for each step, and `end`, for one recording after another."""

    def __init__(
        self, rules: Mapping[str, AlarmRule], distance_limits: Mapping[str, float], keeps_scores: bool = True
    ) -> None:
        """Both are by monitor, and one may be empty. Only a report needs the curve of the scores."""
        self._keeps_scores = keeps_scores
        names = list(rules or distance_limits)
        most_points = max(1000, _MOST_POINTS // len(names))
        most_stretches = max(200, _MOST_STRETCHES // len(names))
        self.monitors = {
            name: MonitorLog(rules.get(name), distance_limits.get(name), most_points, most_stretches) for name in names
        }
        self.recordings: list[RecordingLog] = []
        self.events = EventList(_MOST_EVENTS)  # all but health, and the result that every item gets
        self.health_events = EventList(_MOST_HEALTH_EVENTS)
        self.closest_near_misses: list[tuple[Place, NearMiss]] = []  # the closest first
        self.unreadable: list[str] = []  # a line for each file, with its name and the cause
        self.duration_s = 0.0

    def begin(self, recording: Path) -> None:
        self.recordings.append(RecordingLog(recording, self.duration_s))

    def add(self, step: ReplayStep, file: Path) -> None:
        recording = self.recordings[-1]
        monitor = self.monitors[step.monitor]
        timeline_s = recording.start_s + step.at_s
        if monitor.scores:
            self._add_scores(monitor.scores, step, file)
        if monitor.distances and step.observed:
            monitor.distances.add(step.observed, timeline_s)
            recording.is_judged |= step.observed.finding is not None
            if step.observed.distance is not None:
                recording.peak_distance = max(recording.peak_distance or 0.0, step.observed.distance)
        monitor.alarm_lanes.hold(step.standing, timeline_s)
        for event in step.events:
            place = Place(step.monitor, file, step.at_s, timeline_s)
            monitor.add_event(event, timeline_s)
            if event.kind == "alarm":
                recording.alarms += 1
            if event.kind == "health":
                self.health_events.add(place, event)
            elif event.kind != "result":
                self.events.add(place, event)

    def end(self, duration_s: float) -> None:
        self.recordings[-1].duration_s = duration_s
        self.duration_s += duration_s
        for name, monitor in self.monitors.items():
            monitor.end_recording(self.duration_s)
            if monitor.scores:
                for near_miss in monitor.scores.near_miss_finder.finish():
                    self._add_near_miss(name, monitor.scores, near_miss)

    def _add_scores(self, scores: ScoreLog, step: ReplayStep, file: Path) -> None:
        recording = self.recordings[-1]
        if step.decision:
            scores.peak = max(scores.peak or 0.0, step.decision.alarm_score)
            recording.peak = max(recording.peak or 0.0, step.decision.alarm_score)
            recording.is_judged = True
            if self._keeps_scores:
                scores.extend_curve(step.decision, recording.start_s + step.at_s)
        for near_miss in scores.near_miss_finder.follow(step, file):
            self._add_near_miss(step.monitor, scores, near_miss)

    def _add_near_miss(self, name: str, scores: ScoreLog, near_miss: NearMiss) -> None:
        recording = self.recordings[-1]
        recording.near_misses += 1
        scores.near_misses += 1
        scores.near_miss_stretches.add(recording.start_s + near_miss.start_s, recording.start_s + near_miss.end_s)
        place = Place(name, near_miss.file, near_miss.peak_at_s, recording.start_s + near_miss.peak_at_s)
        self.closest_near_misses.append((place, near_miss))
        self.closest_near_misses.sort(key=lambda each: -each[1].peak)
        del self.closest_near_misses[_MOST_NEAR_MISSES:]
