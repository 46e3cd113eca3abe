"""Scores a monitor's alarms against what the machine was really doing."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2

CLEAR_WITHIN_S = 1.0  # an alarm may outlast its fault by this much


class Span(NamedTuple):
    start_s: float
    end_s: float
    label: str


def spans_of(plan: Sequence[tuple[str, float]], rate_hz: int) -> list[Span]:
    """Labels that follow each other for the given seconds, in whole samples."""
    edges_s = (np.cumsum([0, *(round(seconds * rate_hz) for _, seconds in plan)]) / rate_hz).tolist()
    return [Span(edges_s[index], edges_s[index + 1], label) for index, (label, _) in enumerate(plan)]


def note_change(changes_s: list[float], standing: bool, at_s: float) -> None:
    """Keep the list that `Tally.add` takes up to date with an alarm's state."""
    if standing != len(changes_s) % 2:
        changes_s.append(at_s)


@dataclass
class AlarmTally:
    normal_s: float = 0.0
    alarmed_normal_s: float = 0.0
    false_alarms: int = 0
    alarmed_spans: int = 0  # normal ones in which a false alarm began, however often it flickered there
    faults: Counter[str] = field(default_factory=Counter)
    missed: Counter[str] = field(default_factory=Counter)
    reactions_s: list[float] = field(default_factory=list)

    def add(self, spans: Sequence[Span], normal: Collection[str], changes_s: Sequence[float]) -> None:
        """Score one unbroken stream. `changes_s` holds when its alarm rose, cleared, rose again and so on."""
        rises, clears = list(changes_s[::2]), [*changes_s[1::2], math.inf]
        fault_ended_s = -math.inf
        counted: set[int] = set()
        for previous, span in zip([None, *spans], spans, strict=False):
            # The alarms that stood at some time in the span; a decision at its first instant predates it.
            first = bisect_left(clears, span.start_s + 1e-9)
            alarms = range(first, bisect_left(rises, span.end_s + 1e-9))
            if span.label not in normal:
                fault_ended_s = span.end_s
                self.faults[span.label] += 1
                self.missed[span.label] += not alarms
                if alarms and previous and previous.label in normal and rises[first] > span.start_s:
                    self.reactions_s.append(rises[first] - span.start_s)
                continue
            self.normal_s += span.end_s - span.start_s
            earlier = len(counted)
            for alarm in alarms:
                is_new = rises[alarm] > fault_ended_s + 1e-9
                from_s = max(rises[alarm], span.start_s, 0 if is_new else fault_ended_s + CLEAR_WITHIN_S)
                overlap_s = min(clears[alarm], span.end_s) - from_s
                if is_new or overlap_s > 0:
                    self.alarmed_normal_s += max(0.0, overlap_s)
                    counted.add(alarm)
            self.alarmed_spans += len(counted) > earlier
        self.false_alarms += len(counted)

    def reaction_ms(self, percentile: float) -> float | None:
        return round(1000 * float(np.percentile(self.reactions_s, percentile)), 1) if self.reactions_s else None

    def figures(self, distinct_normal_s: float = math.inf) -> dict[str, Any]:
        """`distinct_normal_s` is for streams that reuse their input: hearing it twice proves no more."""
        hours = min(self.normal_s, distinct_normal_s) / 3600
        return {
            "false_alarms": self.false_alarms,
            "hours": round(hours, 6),
            "false_alarms_per_day_at_most": false_alarm_bound_per_day(self.false_alarms, hours),
            "missed": self.missed.total(),
            "faults": {label: {"count": count, "missed": self.missed[label]} for label, count in self.faults.items()},
            "reaction_ms": {
                "count": len(self.reactions_s),
                "p50": self.reaction_ms(50),
                "p95": self.reaction_ms(95),
                "max": self.reaction_ms(100),
            },
        }


def false_alarm_bound_per_day(count: int, hours: float) -> float | None:
    """The one-sided 95 % Poisson bound: none in an hour still allows 72 a day."""
    return round(float(chi2.ppf(0.95, 2 * count + 2)) / 2 / hours * 24, 1) if hours else None
