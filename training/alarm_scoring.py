"""Scores a monitor's alarms against what the machine was really doing.

`evaluate` and the figures in a bundle both come from `alarm_changes_s` and `AlarmTally`.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2

from edge_app.core.monitor import Monitor, Step
from hw.source import Block

CLEAR_WITHIN_S = 1.0  # an alarm may outlast its fault by this much
_SLACK_S = 1e-9  # times are sums of floats
_TOUCHING_S = 1e-6


class Span(NamedTuple):
    """A stretch of input with one label."""

    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class LabelledStream:
    """Unbroken input, and what the machine was doing in it."""

    blocks: Iterable[Block]
    spans: Sequence[Span]


def spans_of(plan: Sequence[tuple[str, float]], rate_hz: int) -> list[Span]:
    """Labels that follow each other for the given seconds, in whole samples."""
    edges_s = (np.cumsum([0, *(round(seconds * rate_hz) for _, seconds in plan)]) / rate_hz).tolist()
    return [Span(edges_s[index], edges_s[index + 1], label) for index, (label, _) in enumerate(plan)]


def span_at(spans: Sequence[Span], at_s: float) -> Span:
    """The one whose input a decision at this time has just taken in."""
    index = bisect_left(spans, at_s - _TOUCHING_S, key=lambda span: span.end_s)
    return spans[min(index, len(spans) - 1)]


def note_change(changes_s: list[float], is_standing: bool, at_s: float) -> None:
    """Add `at_s` to the list that `AlarmTally.add` takes, if the alarm has just risen or cleared."""
    was_standing = len(changes_s) % 2 == 1
    if is_standing != was_standing:
        changes_s.append(at_s)


@dataclass
class AlarmTally:
    """False alarms, misses and reaction times, summed over any number of streams."""

    clear_within_s: float = CLEAR_WITHIN_S
    normal_s: float = 0.0
    alarmed_normal_s: float = 0.0
    false_alarms: int = 0
    alarmed_spans: int = 0  # normal ones in which a false alarm began, however often it flickered there
    faults: Counter[str] = field(default_factory=Counter)
    missed: Counter[str] = field(default_factory=Counter)
    reactions_s: list[float] = field(default_factory=list)

    def add(
        self, spans: Sequence[Span], normal: Collection[str], changes_s: Sequence[float], brief: Collection[str] = ()
    ) -> list[bool]:
        """Score one unbroken stream. `changes_s` holds when its alarm rose, cleared, rose again and so on.

        `brief` are the labels that are normal only for a while. They end no alarm, so it may stand until they are over.
        Returns for each span whether it had an alarm, rightly or falsely.
        """
        rises_s = list(changes_s[::2])
        clears_s = [*changes_s[1::2], math.inf]
        fault_ended_s = -math.inf
        may_clear_from_s = -math.inf
        false_alarms: set[int] = set()
        alarmed = []
        for previous, span in zip([None, *spans], spans, strict=False):
            # The alarms that stood at some time in the span; a decision at its first instant predates it.
            first = bisect_left(clears_s, span.start_s + _SLACK_S)
            alarms = range(first, bisect_left(rises_s, span.end_s + _SLACK_S))
            if span.label not in normal:
                fault_ended_s = span.end_s
                may_clear_from_s = span.end_s
                self.faults[span.label] += 1
                if not alarms:
                    self.missed[span.label] += 1
                elif previous and previous.label in normal and rises_s[first] > span.start_s:
                    self.reactions_s.append(rises_s[first] - span.start_s)
                alarmed.append(bool(alarms))
                continue
            if span.label in brief and previous and may_clear_from_s == previous.end_s:
                may_clear_from_s = span.end_s
            self.normal_s += span.end_s - span.start_s
            count_before = len(false_alarms)
            for alarm in alarms:
                is_new = rises_s[alarm] > fault_ended_s + _SLACK_S
                false_from_s = rises_s[alarm] if is_new else may_clear_from_s + self.clear_within_s
                false_s = min(clears_s[alarm], span.end_s) - max(false_from_s, span.start_s)
                if not is_new and false_s <= 0:
                    continue
                self.alarmed_normal_s += max(0.0, false_s)
                false_alarms.add(alarm)
            alarmed.append(len(false_alarms) > count_before)
            self.alarmed_spans += alarmed[-1]
        self.false_alarms += len(false_alarms)
        return alarmed

    def reaction_ms(self, percentile: float) -> float | None:
        return round(1000 * float(np.percentile(self.reactions_s, percentile)), 1) if self.reactions_s else None

    def figures(self, distinct_normal_s: float = math.inf) -> dict[str, Any]:
        """`distinct_normal_s` is for streams that reuse their input: a repeat adds no hours to the bound."""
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


def alarm_changes_s(
    monitor: Monitor, blocks: Iterable[Block], on_step: Callable[[Step], None] | None = None
) -> list[float]:
    """Run the monitor from a fresh start. Returns when its alarm rose, cleared, rose again and so on."""
    monitor.reset()
    changes_s: list[float] = []
    for block in blocks:
        for step in monitor.feed([block]):
            note_change(changes_s, monitor.alarm_label is not None, step.at_s)
            if on_step:
                on_step(step)
    return changes_s


def score_stream(
    monitor: Monitor, stream: LabelledStream, tally: AlarmTally, on_step: Callable[[Step], None] | None = None
) -> None:
    """Run the device's monitor over the stream, and add how its alarm did to `tally`."""
    changes_s = alarm_changes_s(monitor, stream.blocks, on_step)
    tally.add(stream.spans, monitor.manifest.normal, changes_s, brief=monitor.manifest.normal_for_s)


def false_alarm_bound_per_day(count: int, hours: float) -> float | None:
    """The one-sided 95 % Poisson bound: none in an hour still allows 72 a day."""
    return round(float(chi2.ppf(0.95, 2 * count + 2)) / 2 / hours * 24, 1) if hours else None
