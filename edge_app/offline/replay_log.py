"""What a replay has found, for its summary and its report. Its size does not grow with the length of the input.

Several recordings lie end to end on one time line.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from edge_app.core.events import Event
from edge_app.offline.near_misses import NearMiss, NearMissFinder
from edge_app.offline.replay import Decision, ReplayStep
from edge_app.offline.thinning import Point, Stretches, ThinnedCurve
from firmware.manifest import Q15_ONE, AlarmRule, Manifest

_MOST_EVENTS = 1000
_MOST_HEALTH_EVENTS = 300
_MOST_NEAR_MISSES = 100
# For all monitors together
_MOST_POINTS = 24_000
_MOST_STRETCHES = 1000
_LINE_BREAK_S = 1.0  # without a decision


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


class MonitorLog:
    """One monitor's scores, alarms and health."""

    def __init__(self, rule: AlarmRule, most_points: int, most_stretches: int) -> None:
        self.rule = rule
        self.on_threshold = rule.on_q15 / Q15_ONE
        self.off_threshold = rule.off_q15 / Q15_ONE
        self.curve = ThinnedCurve(most_points)
        self.alarm_lanes = Lanes(most_stretches)
        self.health_lanes = Lanes(most_stretches)
        self.near_miss_stretches = Stretches(most_stretches)
        self.near_miss_finder = NearMissFinder(self.on_threshold)
        self.alarms: Counter[str] = Counter()  # by label
        self.kinds: Counter[str] = Counter()  # of all events
        self.near_misses = 0
        self.peak: float | None = None  # None while nothing has been judged
        self.is_smoothed = True
        self._run = 0
        self._decided_at_s = 0.0

    def extend_curve(self, decision: Decision, timeline_s: float) -> None:
        self.is_smoothed = decision.is_smoothed
        if not decision.is_smoothed or timeline_s - self._decided_at_s > _LINE_BREAK_S:
            self._run += 1
        self._decided_at_s = timeline_s
        self.curve.add(Point(timeline_s, decision.alarm_score, self._run))

    def add_event(self, event: Event, timeline_s: float) -> None:
        self.kinds[event.kind] += 1
        if event.kind == "alarm":
            self.alarms[event.label or ""] += 1
        elif event.kind == "health":
            self.health_lanes.hold([] if event.status == "ok" else [f"{event.status} ({event.cause})"], timeline_s)

    def end_recording(self, timeline_s: float) -> None:
        self.alarm_lanes.hold([], timeline_s)
        self.health_lanes.hold([], timeline_s)
        self._run += 1


@dataclass
class RecordingLog:
    """One recording's totals, over all monitors."""

    path: Path
    start_s: float  # on the time line
    duration_s: float = 0.0
    alarms: int = 0
    near_misses: int = 0
    peak: float | None = None  # None if nothing in it was judged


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

    def __init__(self, manifest: Manifest, rules: Mapping[str, AlarmRule], keeps_curves: bool = True) -> None:
        """`rules` has each monitor's, by name. Only a report needs the curves."""
        self.manifest = manifest
        self._keeps_curves = keeps_curves
        most_points = max(1000, _MOST_POINTS // len(rules))
        most_stretches = max(200, _MOST_STRETCHES // len(rules))
        self.monitors = {name: MonitorLog(rule, most_points, most_stretches) for name, rule in rules.items()}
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
        if step.decision:
            monitor.peak = max(monitor.peak or 0.0, step.decision.alarm_score)
            recording.peak = max(recording.peak or 0.0, step.decision.alarm_score)
            if self._keeps_curves:
                monitor.extend_curve(step.decision, timeline_s)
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
        for near_miss in monitor.near_miss_finder.follow(step, file):
            self._add_near_miss(step.monitor, near_miss)

    def end(self, duration_s: float) -> None:
        self.recordings[-1].duration_s = duration_s
        self.duration_s += duration_s
        for name, monitor in self.monitors.items():
            monitor.end_recording(self.duration_s)
            for near_miss in monitor.near_miss_finder.finish():
                self._add_near_miss(name, near_miss)

    def _add_near_miss(self, name: str, near_miss: NearMiss) -> None:
        recording = self.recordings[-1]
        recording.near_misses += 1
        monitor = self.monitors[name]
        monitor.near_misses += 1
        monitor.near_miss_stretches.add(recording.start_s + near_miss.start_s, recording.start_s + near_miss.end_s)
        place = Place(name, near_miss.file, near_miss.peak_at_s, recording.start_s + near_miss.peak_at_s)
        self.closest_near_misses.append((place, near_miss))
        self.closest_near_misses.sort(key=lambda each: -each[1].peak)
        del self.closest_near_misses[_MOST_NEAR_MISSES:]
