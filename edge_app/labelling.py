"""The judge for a model that gives one score per label."""

from collections.abc import Callable

from edge_app.alarm import Alarm, respaced
from edge_app.events import Event, Payload
from edge_app.ewma import Q15, Ewma
from edge_app.frontend import Judge, Window
from firmware.manifest import Q15_ONE, UNUSUAL, Manifest

_ON_UNUSUAL = "This is unlike normal work. Go and listen, then mark the alarm as right or wrong."


class LabelJudge(Judge):
    counts_items = False

    def __init__(self, manifest: Manifest, hop_s: float, advice: Callable[[str], str]) -> None:
        """`advice` says what the crew should do about a label."""
        self._labels, self._rule = manifest.labels, respaced(manifest.alarm_rule, manifest.hop_ms / 1000, hop_s)
        self._advice = {label: _ON_UNUSUAL if label == UNUSUAL else advice(label) for label in manifest.faults}
        self.faults = manifest.faults
        self._fault_indices = [manifest.labels.index(label) for label in self.faults]
        self._ewma = Ewma(self._rule.alpha_q15, len(manifest.labels))
        self._alarm = Alarm(self._rule, hop_s)
        self.settle_s = 1 + manifest.alarm_rule.confirm_ms / 1000
        self.alarm_labels: list[str] = []

    @property
    def suspect(self) -> str | None:
        """The fault that stands, or that waits to be confirmed."""
        return None if self._alarm.suspect is None else self.faults[self._alarm.suspect]

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        self._alarm.update(self._ewma.update(scores_q15)[self._fault_indices].tolist())
        before = self.alarm_labels
        self.alarm_labels = [] if self._alarm.fault is None else [self.faults[self._alarm.fault]]
        if before and not self.alarm_labels:
            now, confidence = self.leader()
            return [Event("clear", window.at_s, f"'{before[0]}' has ended; now '{now}'.", before[0], confidence)]
        return [] if self.alarm_labels == before else self.standing_alarms(window.at_s)

    def pause(self) -> None:
        self._alarm.start_over()

    def view(self) -> Payload:
        scores = {label: self.score(label) for label in self._labels}
        thresholds = {"on": self._rule.on_q15 / Q15_ONE, "off": self._rule.off_q15 / Q15_ONE}
        return {"scores": scores, "fault": round(sum(scores[label] for label in self.faults), 3), **thresholds}

    def standing_alarms(self, at_s: float) -> list[Event]:
        return [Event("alarm", at_s, self._advice[label], *self.leader()) for label in self.alarm_labels]

    def leader(self) -> tuple[str, float]:
        label = self.alarm_labels[0] if self.alarm_labels else self._labels[self._ewma.state.argmax()]
        return label, self.score(label)

    def score(self, label: str) -> float:
        """Smoothed. Another monitor's model may have labels that this one lacks."""
        return round(int(self._ewma.state[self._labels.index(label)]) / Q15_ONE, 3) if label in self._labels else 0.0
