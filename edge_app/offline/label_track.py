"""The stretches of a recording in which an alarm stood, as an Audacity label track."""

from edge_app.core.monitor import Monitor
from hw.text import as_label_track


class LabelTrack:
    """Follows one monitor through a recording, and notes when each alarm began and ended."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        rule = monitor.running_pipeline.rule
        self._confirm_s = rule.confirm_ms / 1000
        self._hold_s = rule.hold_ms / 1000
        self._ended: list[tuple[float, float, str]] = []
        self._label: str | None = None
        self._alarm_ids: list[str] = []
        self._start_s = 0.0
        self._at_s = 0.0

    def follow(self, at_s: float) -> None:
        """Call it after each step. A stretch is moved back by the time that the alarm waits, to lie on its sound."""
        memory = self._monitor.memory
        self._at_s = at_s
        label = next(iter(memory.standing), None)
        if label == self._label:
            return
        edge_s = at_s - (self._confirm_s if label else self._hold_s)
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
