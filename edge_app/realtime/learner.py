"""A live monitor's learning. It only gathers statistics; the service makes the baseline, so that no step waits."""

import math
import uuid
from typing import NamedTuple

from edge_app.core.baseline.diagnosis import Diagnoser
from edge_app.core.baseline.learning import DEFAULT_S, Learning
from edge_app.core.baseline.observer import PERIOD_S, WINDOW_S
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.watch import Observed
from edge_app.core.events import Event
from edge_app.core.monitor import Monitor
from edge_app.core.payloads import JsonObject
from edge_app.ipc.commands import Learn
from edge_app.ipc.messages import LearningReport, StretchReport
from edge_app.ipc.sender import Reporter
from firmware.manifest import UNUSUAL
from hw.errors import InputError

_OVERDUE_S = 5.0  # for input that has stopped or lags, and for the service's answer
_STRETCH_PERIOD_S = 1.0
_EARLY_OBSERVATIONS = round(WINDOW_S / PERIOD_S) - 1  # whose windows begin before the command


class _Asked(NamedTuple):
    id: str
    command: Learn
    learning: Learning
    deadline_s: float  # on the monotonic clock


class Learner:
    """Learns when a person asks, and once by itself beside a model. It also passes on each unusual stretch."""

    def __init__(self, name: str, monitor: Monitor, reporter: Reporter) -> None:
        self._name = name
        self._monitor = monitor
        self._reporter = reporter
        self._asked: _Asked | None = None
        self._observed = 0  # since the command
        self._provisional = Learning(is_provisional=True)
        self._answer_due_s = -math.inf
        self._now_s = 0.0
        self._stretch_alarm_id: str | None = None
        self._stretch_sent_at_s = -math.inf

    @property
    def left_s(self) -> int | None:
        """Of a learning that a person has asked for."""
        if self._asked is None:
            return None
        return max(0, math.ceil(self._asked.command.seconds - PERIOD_S * self._observed))

    def start(self, learning_id: str, command: Learn, now_s: float) -> Event:
        self._asked = _Asked(
            learning_id,
            command,
            Learning(despite_model=command.despite_model),
            now_s + command.seconds + WINDOW_S + _OVERDUE_S,
        )
        self._observed = 0
        self._monitor.is_learning = True
        length = f"{command.seconds:.0f} s" if command.seconds < 120 else f"{command.seconds / 60:.4g} minutes"
        message = f"Learning what is normal for {length}, as {command.by} asked."
        details: JsonObject = {"by": command.by, "seconds": command.seconds}
        return Event("baseline", self._monitor.at_s, message, cause="learning", details=details)

    def cancel(self, by: str) -> Event:
        self._finish(f"it was cancelled by {by}")
        message = f"The learning is cancelled, as {by} asked."
        return Event("baseline", self._monitor.at_s, message, cause="cancelled", details={"by": by})

    def use(self, baseline: Baseline | None, diagnoser: Diagnoser | None) -> None:
        """The service's answer to a learning, or any other change."""
        watch = self._monitor.baseline_watch
        if baseline and not (watch.baseline and watch.baseline.version == baseline.version):
            watch.use(baseline, diagnoser)
        self._answer_due_s = -math.inf

    def take(self, observed: Observed, now_s: float, may_start: bool) -> None:
        """`may_start` is false where a baseline was lost: a new one might take a fault for normal."""
        self._now_s = now_s
        if self._asked:
            self._observed += 1
            if self._observed > _EARLY_OBSERVATIONS:
                self._asked.learning.take(observed.observation, observed.situation)
            if self.left_s == 0:
                self._finish()
        elif may_start and self._monitor.pipeline and not self._monitor.baseline_watch.baseline:
            self._learn_provisional(observed)
        self._follow_stretch(now_s)

    def tick(self, now_s: float) -> None:
        self._now_s = now_s
        if self._asked and now_s >= self._asked.deadline_s:
            self._finish()
        self._monitor.is_learning = self._asked is not None or now_s < self._answer_due_s

    def stop(self) -> None:
        """The device ends."""
        if self._asked:
            self._finish("the device stopped before it was over")
        if self._stretch_alarm_id:
            self._send_stretch(self._stretch_alarm_id, is_to_be_stored=True)

    def _learn_provisional(self, observed: Observed) -> None:
        self._provisional.take(observed.observation, observed.situation)
        if self._provisional.usable_s >= DEFAULT_S:
            observations = self._provisional.result()
            self._provisional = Learning(is_provisional=True)
            self._reporter.send(LearningReport(self._name, uuid.uuid4().hex, None, False, observations, []))

    def _finish(self, problem: str = "") -> None:
        asked = self._asked
        assert asked
        self._asked = None
        self._answer_due_s = self._now_s + _OVERDUE_S
        observations = None
        try:
            observations = None if problem else asked.learning.result(asked.command.seconds)
        except InputError as error:
            problem = str(error)
        remarks = [problem] if problem else asked.learning.warnings()
        command = asked.command
        self._reporter.send(LearningReport(self._name, asked.id, command.by, command.add, observations, remarks))

    def _follow_stretch(self, now_s: float) -> None:
        """The disk gets an alarm's first stretch and its last. In between, the service keeps the newest in memory."""
        memory = self._monitor.memory
        is_standing = memory.standing == [UNUSUAL] and self._monitor.baseline_watch.is_unusual
        alarm_id = memory.alarm_ids[-1] if is_standing else None
        if self._stretch_alarm_id not in (None, alarm_id):
            self._send_stretch(self._stretch_alarm_id, is_to_be_stored=True)
        is_new = alarm_id != self._stretch_alarm_id
        self._stretch_alarm_id = alarm_id
        if alarm_id and (is_new or now_s - self._stretch_sent_at_s >= _STRETCH_PERIOD_S):
            self._stretch_sent_at_s = now_s
            self._send_stretch(alarm_id, is_to_be_stored=is_new)

    def _send_stretch(self, alarm_id: str, is_to_be_stored: bool) -> None:
        if observations := self._monitor.baseline_watch.unusual_stretch():
            self._reporter.send(StretchReport(self._name, alarm_id, observations, is_to_be_stored))
