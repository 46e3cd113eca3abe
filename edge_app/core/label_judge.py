"""The judge for a model that gives one score per label."""

import math
from collections.abc import Callable

from edge_app.core.events import Event
from edge_app.core.ewma import Q15, Ewma
from edge_app.core.interfaces import Judge, Window
from edge_app.core.machine_gate import MachineGate
from edge_app.core.payloads import JsonObject
from edge_app.core.suppression import LISTEN_BETWEEN_S
from edge_app.core.trigger import Trigger, respaced
from firmware.manifest import Q15_ONE, UNUSUAL, AlarmRule, Manifest

_ON_UNUSUAL = "This is unlike normal work. Go and listen, then mark the alarm as right or wrong."
_LONGEST_STEP_S = 1.0
_LEAST_SHARE = 0.25  # or the edges of a fault would count towards another label's limit


class LabelJudge(Judge):
    """Smooths the scores, applies the alarm rule, and times the labels that are normal only for a while."""

    counts_items = False
    is_tunable = True

    def __init__(self, manifest: Manifest, hop_s: float, advice: Callable[[str], str]) -> None:
        """`advice` says what the crew should do about a label."""
        self._labels = manifest.labels
        self._normal = manifest.normal
        self._hop_s = hop_s
        self._rule = respaced(manifest.alarm_rule, manifest.hop_ms / 1000, hop_s)
        self._advice = {label: _ON_UNUSUAL if label == UNUSUAL else advice(label) for label in manifest.faults}
        self._advice |= {label: _overdue_advice(label, limit_s) for label, limit_s in manifest.normal_for_s.items()}
        self.faults = list(self._advice)
        self._fault_count = len(manifest.faults)  # the others are normal for a while
        self._indices = [manifest.labels.index(label) for label in self.faults]
        self._limits = [_TimeLimit(label, limit_s) for label, limit_s in manifest.normal_for_s.items()]
        self.restart()
        self.tune(self._rule)

    def tune(self, rule: AlarmRule) -> None:
        # The smoothing and the hold time have been fitted to this hop, and stay.
        self._rule = rule.model_copy(update={"alpha_q15": self._rule.alpha_q15, "hold_ms": self._rule.hold_ms})
        self._trigger.tune(self._rule)
        self._wide_trigger.tune(self._rule)
        self.settle_s = 1 + rule.confirm_ms / 1000

    def restart(self) -> None:
        self._gate = MachineGate(self._labels, self._normal, self._hop_s)
        self._ewma = Ewma(self._rule.alpha_q15, len(self._labels))
        self._trigger = Trigger(self._rule, self._hop_s)
        # On all but plain normal work, so that wavering between a fault and a label with a time limit clears nothing.
        self._wide_trigger = Trigger(self._rule, self._hop_s) if self._limits else self._trigger
        self.found: list[str] = []

    @property
    def suspect(self) -> str | None:
        """The fault that is heard, or that waits to be confirmed."""
        return None if self._trigger.suspect is None else self.faults[self._trigger.suspect]

    @property
    def is_quiet(self) -> bool:
        return self._wide_trigger.is_quiet

    @property
    def likeliest(self) -> str:
        return self._labels[self._ewma.state.argmax()]

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        smoothed = self._ewma.update(self._gate.update(scores_q15))[self._indices].tolist()
        self._trigger.update(smoothed[: self._fault_count])
        found = [] if self._trigger.fault is None else [self.faults[self._trigger.fault]]
        if self._limits:
            self._wide_trigger.update(smoothed)
            is_heard = self._wide_trigger.fault is not None and not found
            leading = max(self._limits, key=lambda limit: self.score(limit.label))
            if is_heard and self.score(leading.label) >= _LEAST_SHARE and leading.is_outlasted(window.at_s):
                found = [leading.label]
        self.found = found
        return []

    def smoothed_score_q15(self) -> tuple[str, int]:
        smoothed = self._ewma.state[self._indices[: self._fault_count]].tolist()
        return self.faults[smoothed.index(max(smoothed))], sum(smoothed)

    def view(self) -> JsonObject:
        scores = {label: self.score(label) for label in self._labels}
        fault = round(sum(scores[label] for label in self.faults[: self._fault_count]), 3)
        return {
            "scores": scores,
            "fault": fault,
            "on": self._rule.on_q15 / Q15_ONE,
            "off": self._rule.off_q15 / Q15_ONE,
        }

    def alarms(self, at_s: float) -> list[Event]:
        return [Event("alarm", at_s, self._advice[label], label, self.score(label)) for label in self.found]

    def leader(self) -> tuple[str, float]:
        label = self.found[0] if self.found else self.likeliest
        return label, self.score(label)

    def score(self, label: str) -> float:
        """Smoothed. Another monitor's model may have labels that this one lacks."""
        return round(int(self._ewma.state[self._labels.index(label)]) / Q15_ONE, 3) if label in self._labels else 0.0


class _TimeLimit:
    """Stretches of a label share one limit, as suppressions do, unless there is time to listen between them."""

    def __init__(self, label: str, limit_s: float) -> None:
        self.label = label
        self._limit_s = limit_s
        self._lasted_s = 0.0
        self._heard_at_s = -math.inf

    def is_outlasted(self, at_s: float) -> bool:
        """Call it whenever the label is heard."""
        pause_s = at_s - self._heard_at_s
        self._heard_at_s = at_s
        self._lasted_s = 0.0 if pause_s >= LISTEN_BETWEEN_S else self._lasted_s + min(pause_s, _LONGEST_STEP_S)
        return self._lasted_s > self._limit_s


def _overdue_advice(label: str, limit_s: float) -> str:
    return f"'{label}' has gone on for over {limit_s:g} s. It may be stuck on, or be a fault that sounds like it."
