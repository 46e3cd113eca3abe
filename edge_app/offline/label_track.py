"""The stretches of a recording in which an alarm stood, as an Audacity label track."""

import math

from edge_app.core.baseline.observer import PERIOD_S, WINDOW_S
from edge_app.core.monitor import Monitor
from firmware.manifest import UNUSUAL
from hw.text import as_label_track


class LabelTrack:
    """Follows one monitor through a recording, and notes when each alarm began and ended."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._confirm_s = monitor.pipeline.rule.confirm_ms / 1000 if monitor.pipeline else 0.0
        self._hold_s = monitor.pipeline.rule.hold_ms / 1000 if monitor.pipeline else 0.0
        self._departure_s = (-math.inf, -math.inf)  # the newest stretch that was unlike the baseline
        self._is_departure = False  # the baseline has raised the alarm that stands
        self._ended: list[tuple[float, float, str]] = []
        self._label: str | None = None
        self._alarm_ids: list[str] = []
        self._start_s = 0.0
        self._at_s = 0.0

    def follow(self, at_s: float) -> None:
        """Call it after each step. A stretch is moved back by the time that the alarm waits, to lie on its sound."""
        memory = self._monitor.memory
        self._at_s = at_s
        self._follow_departure()
        label = next(iter(memory.standing), None)
        if label == self._label:
            return
        is_departure = label == UNUSUAL and self._monitor.baseline_watch.is_unusual
        if label:
            edge_s = self._departure_s[0] if is_departure and not self._label else at_s - self._confirm_s
        else:
            edge_s = self._departure_s[1] if self._is_departure else at_s - self._hold_s
        self._is_departure = is_departure
        is_flicker = self._label is None and memory.alarm_ids == self._alarm_ids
        if self._label:
            edge_s = max(edge_s, self._start_s + self._monitor.application.hop_s)
            self._ended.append((self._start_s, edge_s, self._label))
        elif is_flicker:  # the same alarm, so its stretch goes on
            start_s, end_s, earlier_label = self._ended[-1]
            if earlier_label == label:
                self._ended.pop()
                edge_s = start_s
            else:
                edge_s = end_s
        self._label = label
        self._start_s = max(edge_s, self._ended[-1][1] if self._ended else 0.0)
        self._alarm_ids = memory.alarm_ids

    def track(self) -> str:
        standing = [(self._start_s, self._at_s, self._label)] if self._label else []
        return as_label_track((*self._ended, *standing))

    def _follow_departure(self) -> None:
        """A steady sound shows once it fills three quarters of an observation's window."""
        observed = self._monitor.baseline_watch.newest
        if observed is None or observed.finding != "unusual":
            return
        start_s = observed.observation.at_s - (WINDOW_S - PERIOD_S)
        goes_on = start_s <= self._departure_s[1]
        self._departure_s = (self._departure_s[0] if goes_on else start_s, observed.observation.at_s - PERIOD_S)
