"""One monitor on a running device: it sets the pins, reports to the service, and fails without harming the others."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from edge_app.config.monitor import MonitorConfig
from edge_app.core.commands import OwnCommand
from edge_app.core.dial import Dial
from edge_app.core.events import Event
from edge_app.core.health import Recurrence
from edge_app.core.monitor import Monitor, Step
from edge_app.core.neighbours import heard_by, located
from edge_app.core.payloads import MonitorState, SensorRanking, StatePayload
from edge_app.core.score_recorder import ScoreRecorder
from edge_app.ipc import messages
from edge_app.ipc.sender import Reporter
from edge_app.offline.timing import STEP_BUDGET_S
from edge_app.realtime.evidence_capture import EvidenceCapture
from edge_app.realtime.learner import Learner
from edge_app.realtime.live_feed import LiveFeed
from edge_app.realtime.metrics import Metrics
from edge_app.system.clock import expiring_timestamp, timestamp, unix_s_of
from hw.errors import InputError
from hw.source import Block

_BEHIND_S = STEP_BUDGET_S / 2  # input this old leaves time for one more decision, not for several
_STATE_REFRESH_S = 1.0
_LABEL_REFRESH_S = 0.2  # a label may change with every hop
_SCORES_PERIOD_S = 1.0
_RETRY_S = 1.0
log = logging.getLogger(__name__)


class LiveMonitor:
    """Connects a `Monitor` to the clock, the pins and the service process."""

    def __init__(
        self,
        device: str,
        config: MonitorConfig,
        monitor: Monitor,
        reporter: Reporter,
        set_pins: Callable[[], None],
        monitors: Callable[[], Mapping[str, Monitor]],
    ) -> None:
        """`monitors` gives all of the device's, by name."""
        self.config = config
        self.monitor = monitor
        self.health_flags: dict[str, bool] = {}  # troubles that the monitor itself cannot see, by cause
        self.live_feed = LiveFeed(config.name, reporter)
        self.learner = Learner(config.name, monitor, reporter)
        self.score_recorder = ScoreRecorder(monitor)
        self._device = device
        self._reporter = reporter
        self._set_pins = set_pins
        self._monitors = monitors
        self._evidence = EvidenceCapture(config, reporter)
        self._metrics = Metrics()
        self._reported_memory = monitor.memory
        self._reported_state: MonitorState | None = None
        self._state_sent_at_s = time.monotonic()
        self._metrics_sent_at_s = time.monotonic()
        self._scores_sent_at_s = time.monotonic()
        self._input_at_s = time.monotonic()  # when the input reached the monitor's position
        self._own_input_pins = config.own_input_pins
        self._own_pin_levels = dict.fromkeys(self._own_input_pins, False)
        self._side_errors = Recurrence(times=1, within_s=0, over_after_s=60)
        self._logged_errors: set[type] = set()
        self._retry_at_s = 0.0

    # Input and time

    def take(self, blocks: Sequence[Block], arrived_at_s: float) -> None:
        """Decide on new input. `arrived_at_s` is when the oldest of it was read."""
        now_s = time.monotonic()
        if now_s >= self._retry_at_s:
            with self._containing_failure():
                self._decide(blocks, arrived_at_s, now_s)
        with self._containing_side_error():
            self._evidence.tick(self.monitor, now_s)
            self.live_feed.take(blocks, now_s)
        with self._containing_failure():
            self._try_switch(blocks, now_s)

    def tick(self, now_s: float, levels: Mapping[str, bool]) -> None:
        """Let time pass. `levels` are those of the input pins."""
        monitor = self.monitor
        self.health_flags["evidence_fault"] = self._side_errors.holds(now_s)
        with self._containing_failure():
            self._follow_pins(levels, now_s)
        events = monitor.tick(now_s)
        events += monitor.note_health_flag("missed_deadlines", self._metrics.is_often_late(now_s))
        for cause, holds in self.health_flags.items():
            events += monitor.note_health_flag(cause, holds)
        self.report(events)
        with self._containing_failure():
            self._send_state(now_s)
        with self._containing_side_error():
            self._evidence.tick(monitor, now_s)
            if now_s - self._metrics_sent_at_s >= messages.METRICS_PERIOD_S:
                self._send_metrics(now_s)
            if now_s - self._scores_sent_at_s >= _SCORES_PERIOD_S:
                self._send_scores(now_s)
            self.live_feed.tick(monitor, now_s)
            self.learner.tick(now_s)

    def stop(self) -> None:
        self.end_job()
        with self._containing_side_error():
            self.learner.stop()
        self._flush(time.monotonic())

    # Commands

    def acknowledge(self, by: str) -> bool:
        """Returns whether an alarm waited for it."""
        events = self.monitor.acknowledge(by, timestamp()["time"])
        self.report(events)
        return bool(events)

    def tune(self, dial: Dial, by: str) -> None:
        events = self.monitor.tune(dial, by)
        if events:
            self._reporter.send(messages.TuneReport(self.config.name, dial))
        self.report(events)

    def takes(self, command: OwnCommand) -> bool:
        """A file takes no command that would become part of its input, since it holds its own."""
        is_input = command.as_block(self.monitor.at_s) is not None
        return self.monitor.takes(command) and not (is_input and self.config.source.file)

    def feed_command(self, command: OwnCommand) -> None:
        self.report(self.monitor.apply(command))
        block = command.as_block(self.monitor.at_s)
        if block:
            self._feed_now(block)

    def end_job(self) -> None:
        """Break off what the judge has begun, so that it reports what is left undone."""
        block = self.monitor.end_of_job()
        if block:
            self._feed_now(block)

    # Reports

    def report(self, events: Sequence[Event]) -> None:
        """Set the pins, and only then tell the service."""
        monitor = self.monitor
        name = self.config.name
        if not events and monitor.memory is self._reported_memory:
            return
        self._set_pins()
        self._reported_memory = monitor.memory
        if not events:
            self._reporter.send(messages.MemoryReport(name, monitor.memory, monitor.model_version))
            return
        when = timestamp()
        with self._containing_side_error():
            events = [located(event, name, self._monitors()) for event in events]
        payloads = [
            event.stamp(self._device, name, monitor.model_version, when, self.config.location) for event in events
        ]
        alarms = [index for index, event in enumerate(events) if event.kind == "alarm"]
        # Alarms of one step share their evidence, under the first one's id.
        evidence_id = payloads[alarms[0]]["id"] if alarms and self._may_keep_evidence() else None
        for index in alarms:
            payloads[index]["evidence"] = evidence_id
        for payload in payloads:
            self._reporter.send(messages.EventReport(name, payload, monitor.memory))
        if evidence_id:
            with self._containing_side_error():
                self._evidence.keep(events[alarms[0]], evidence_id, monitor, time.monotonic())

    def _may_keep_evidence(self) -> bool:
        return not self.health_flags.get("disk_full") and self._evidence.may_keep(time.monotonic())

    def _send_state(self, now_s: float) -> None:
        state = self.monitor.state()
        if now_s - self._state_sent_at_s < _refresh_s(self._reported_state, state):
            return
        self._reported_state = state
        self._state_sent_at_s = now_s
        payload: StatePayload = {
            **state,
            **self._sensor_ranking(),
            "model": self.monitor.model_version,
            **expiring_timestamp(messages.STATE_VALID_S),
        }
        if (left_s := self.learner.left_s) is not None:
            payload["learning_left_s"] = left_s
        self._reporter.send(messages.StateReport(self.config.name, payload))

    def _sensor_ranking(self) -> SensorRanking:
        label = self.monitor.alarm_label if self.monitor.is_deciding else None
        heard_db = heard_by(label, self.config.name, self._monitors()) if label else {}
        return {"best_sensor": next(iter(heard_db)), "heard_db": heard_db} if heard_db else {}

    def _send_metrics(self, now_s: float) -> None:
        if self.monitor.intake is None:
            return
        name = self.config.name
        payload = self._metrics.take_payload(self.monitor, self._reporter.lost_events[name])
        self._reporter.send(messages.MetricsReport(name, payload))
        self._metrics_sent_at_s = now_s

    def _send_scores(self, now_s: float) -> None:
        self._scores_sent_at_s = now_s
        input_unix_s = unix_s_of(timestamp()["time"]) - (now_s - self._input_at_s)
        scores = self.score_recorder.take_scores(input_unix_s - self.monitor.at_s)
        self._reporter.send(messages.ScoresReport(self.config.name, scores))

    def _flush(self, now_s: float) -> None:
        with self._containing_side_error():
            self._evidence.finish(self.monitor)
            self._send_metrics(now_s)
            self._send_scores(now_s)

    # Steps

    def _feed_now(self, block: Block) -> None:
        self.take([block], time.monotonic())
        self._set_pins()

    def _decide(self, blocks: Sequence[Block], arrived_at_s: float, now_s: float) -> None:
        is_behind = now_s - arrived_at_s > _BEHIND_S
        self._metrics.count_input(blocks, is_behind)
        if not self.monitor.at_s or blocks[0].after_gap:
            self._reporter.send(messages.InputSample(self.config.name, blocks[0]))
        for step in self.monitor.feed(blocks, newest_only=is_behind, now_s=now_s):
            self.report(step.events)
            self._count_step(step, time.monotonic() - arrived_at_s)
            with self._containing_side_error():
                self.score_recorder.add_step(step)
                self._metrics.note_trends(self.monitor, step)
                if step.observed:
                    self.learner.take(step.observed, now_s, may_start=not self.health_flags.get("damaged_baseline"))
        self._input_at_s = now_s
        self._metrics.end_input(now_s)

    def _count_step(self, step: Step, took_s: float) -> None:
        """Beside a model, an observation is a step only if it can set a pin."""
        monitor = self.monitor
        if step.observed and not monitor.baseline_watch.baseline:
            return
        is_judged = step.scores_q15 is not None
        if step.observed and monitor.pipeline is None:
            is_judged = step.observed.finding is not None
        self._metrics.count_step(took_s, is_decision=is_judged and not monitor.is_in_standby)

    def _follow_pins(self, levels: Mapping[str, bool], now_s: float) -> None:
        config = self.config
        if config.running_pin:
            self.report(self.monitor.note_running_pin(levels[config.running_pin]))
        if config.suppress_pin:
            self.monitor.note_suppress_pin(levels[config.suppress_pin], now_s)
        if self.monitor.pipeline is None:
            return
        for key, pin in self._own_input_pins.items():
            if levels[pin] == self._own_pin_levels[key]:
                continue
            self._own_pin_levels[key] = levels[pin]
            command = self.monitor.command_for_pin(key, levels[pin])
            if command and self.takes(command):
                self.feed_command(command)

    def _try_switch(self, blocks: Sequence[Block], now_s: float) -> None:
        successor = self.monitor.successor
        if successor is None:
            return
        try:
            is_due = self.monitor.prepare_successor(blocks)
        except Exception as error:
            self.monitor.offer(None)
            self._reporter.send(messages.UnfitModel(self.config.name, successor.manifest.model_version, str(error)))
            return
        if is_due:
            self._flush(now_s)  # so that no metrics mix two models
            self.report(self.monitor.switch(now_s))

    # Errors

    @contextmanager
    def _containing_failure(self) -> Iterator[None]:
        """After an error this monitor says that it has failed, and starts afresh a moment later. The others go on."""
        try:
            yield
        except Exception as error:
            self._retry_at_s = time.monotonic() + _RETRY_S
            if isinstance(error, InputError):
                self.report(self.monitor.fail("unusable", str(error)))
            else:
                self._log_once(error)
                self.report(self.monitor.fail("crashed", repr(error)))
            with suppress(Exception):  # the next step would fail again, and say so
                self.monitor.forget_input()

    @contextmanager
    def _containing_side_error(self) -> Iterator[None]:
        """An error in evidence, a view or metrics shows in health, and stops no decision."""
        try:
            yield
        except Exception as error:
            self._side_errors.happened(time.monotonic())
            self._log_once(error)

    def _log_once(self, error: Exception) -> None:
        if type(error) not in self._logged_errors:
            self._logged_errors.add(type(error))
            log.error("An error in monitor '%s'", self.config.name, exc_info=error)


def _refresh_s(reported: MonitorState | None, state: MonitorState) -> float:
    """How long after the last report this state is due."""
    if reported is None or {**reported, "label": state["label"], "confidence": state["confidence"]} != state:
        return 0.0
    return _STATE_REFRESH_S if state["label"] == reported["label"] else _LABEL_REFRESH_S
