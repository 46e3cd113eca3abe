"""What a monitor with a baseline made of labelled spans: which were flagged, and how far each lay from normal."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_app.core.baseline.observer import WINDOW_S
from edge_app.core.baseline.watch import Observed
from edge_app.offline.replay import QUICKEST_ALARM_S
from training.alarm_scoring import AlarmTally, Span, span_at
from training.metrics import area_under_roc

CLEAR_WITHIN_S = 5.0  # a baseline's alarm and ill health may outlast their cause by this much
_SLACK_S = 1e-6


@dataclass
class _LabelTally:
    count: int = 0
    alarm: int = 0
    ill_health: int = 0
    either: int = 0
    too_short: int = 0
    distances: Counter[float] = field(default_factory=Counter)  # rounded, so that hours take little room

    def figures(self) -> dict[str, Any]:
        counts = {key: count for key, count in vars(self).items() if key != "distances"}
        median = None
        if self.distances:
            values, weights = np.transpose(sorted(self.distances.items()))
            median = float(values[np.searchsorted(weights.cumsum(), weights.sum() / 2)])
        return {**counts, "median_distance": median}


class BaselineTally:
    """Sums over any number of streams, by the data's labels."""

    def __init__(self, normal: Collection[str]) -> None:
        self._normal = normal
        self._by_label: dict[str, _LabelTally] = defaultdict(_LabelTally)

    def add_observation(self, observed: Observed, spans: Sequence[Span]) -> None:
        """Rest counts as no distance: a fault that is taken for it is missed."""
        at_s = observed.observation.at_s
        span = span_at(spans, at_s)
        # A period is a whole number of frames, and so may be a little under half a second.
        if observed.finding and at_s - 0.98 * WINDOW_S >= span.start_s:
            self._by_label[span.label].distances[round(observed.distance or 0.0, 2)] += 1

    def add_stream(self, spans: Sequence[Span], alarmed: Sequence[bool], health_changes_s: Sequence[float]) -> None:
        """`health_changes_s` holds when ill health began, ended, began again and so on."""
        unwell = AlarmTally(clear_within_s=CLEAR_WITHIN_S).add(spans, self._normal, health_changes_s)
        for span, is_alarmed, is_unwell in zip(spans, alarmed, unwell, strict=True):
            tally = self._by_label[span.label]
            tally.count += 1
            tally.alarm += is_alarmed
            tally.ill_health += is_unwell
            tally.either += is_alarmed or is_unwell
            tally.too_short += span.end_s - span.start_s < QUICKEST_ALARM_S - _SLACK_S

    def figures(self) -> dict[str, Any]:
        answers = Counter[tuple[bool, float]]()
        for label, tally in self._by_label.items():
            answers.update({(label not in self._normal, distance): n for distance, n in tally.distances.items()})
        return {
            "normal": [label for label in sorted(self._by_label) if label in self._normal],
            "flagged": {label: tally.figures() for label, tally in sorted(self._by_label.items())},
            "distance_auc": area_under_roc(answers),
        }
