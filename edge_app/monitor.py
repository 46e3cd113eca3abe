"""The core that `run`, `replay`, `evaluate` and `bench` all drive: input and time in, events out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_app.alarm import Alarm
from edge_app.applications import application_of
from edge_app.events import Event, Payload
from edge_app.ewma import Q15, Ewma
from edge_app.health import Health
from edge_app.inference import Int8Model
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Q15_ONE
from hw.source import Block


class Step(NamedTuple):
    at_s: float
    scores_q15: Q15 | None  # before smoothing; None if there was nothing to judge
    events: list[Event]


class Monitor:
    def __init__(self, bundle: Bundle, channel: int | None = None, threads: int = 1) -> None:
        self.manifest = manifest = bundle.manifest
        self.application = application_of(bundle)
        self._model = Int8Model(bundle.members[MODEL], bundle.name, threads)
        self.channel = channel
        self._faults = [manifest.labels.index(label) for label in manifest.faults]
        self.reset()

    def reset(self) -> None:
        """Forget all input, as before a new recording."""
        self._front_end = self.application.front_end(self.channel)
        self._ewma = Ewma(self.manifest.alarm_rule.alpha_q15, len(self.manifest.labels))
        self._alarm = Alarm(self.manifest.alarm_rule, self.application.hop_s)
        self._announced: set[str] = set()
        self.health = Health()
        self.at_s = 0.0

    @property
    def alarm_label(self) -> str | None:
        fault = self._alarm.fault
        return None if fault is None else self.manifest.labels[self._faults[fault]]

    @property
    def level_db(self) -> float:
        return self._front_end.level_db

    def feed(self, blocks: Sequence[Block], newest_only: bool = False, now_s: float | None = None) -> Iterator[Step]:
        """Take in every block, and yield after each decision so that the caller can set pins at once.

        `now_s` is the caller's monotonic clock. Without it, time is the position in the input.
        """
        windows = []
        for block in blocks:
            if block.after_gap:
                self.health.interrupted("overruns")
            windows += self._front_end.push(block)
            self.at_s = block.end_s
        for window in windows[-1:] if newest_only else windows:
            time_s = window.at_s if now_s is None else now_s
            if window.features is None:
                self.health.interrupted(window.cause)
                yield Step(window.at_s, None, self.health.tick(window.at_s, time_s))
                continue
            scores_q15 = self._model.scores_q15(window.features)
            events = self.health.decided(window.at_s, time_s) + self._judge(scores_q15, window.at_s)
            yield Step(window.at_s, scores_q15, events)

    def standing_alarm(self, at_s: float) -> list[Event]:
        label, confidence = self._leader()
        return [Event("alarm", at_s, self.application.advice(label), label, confidence)] if self.alarm_label else []

    def state(self) -> Payload:
        """A monitor that cannot hear says unknown, never normal. An alarm that stood still stands."""
        label, confidence = self._leader()
        hearing = self.health.status == "ok"
        return {
            "label": self.alarm_label or (label if hearing else "unknown"),
            "confidence": confidence if hearing else None,
            "alarm": "active" if self.alarm_label else "normal" if hearing else "unknown",
            "health": self.health.status,
            "cause": self.health.cause,
        }

    def _judge(self, scores_q15: Q15, at_s: float) -> list[Event]:
        before = self.alarm_label
        self._alarm.update(self._ewma.update(scores_q15)[self._faults].tolist())
        label = self.alarm_label
        if before is not None and label is None:
            self._announced.clear()
            now, confidence = self._leader()
            return [Event("clear", at_s, f"'{before}' has ended; now '{now}'.", before, confidence)]
        # Two faults that trade places during one alarm are each announced once.
        if label is None or label in self._announced:
            return []
        self._announced.add(label)
        return self.standing_alarm(at_s)

    def _leader(self) -> tuple[str, float]:
        """The standing fault, or else the best-scoring label, with its smoothed score."""
        label = self.alarm_label or self.manifest.labels[int(self._ewma.state.argmax())]
        return label, round(int(self._ewma.state[self.manifest.labels.index(label)]) / Q15_ONE, 3)
