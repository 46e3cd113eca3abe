"""One monitor on a running device: its reports, its counters and the switch to a new model."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from edge_app.config.device import MonitorConfig
from edge_app.core.events import Event, Payload
from edge_app.core.health import Recurrence
from edge_app.core.monitor import Monitor
from edge_app.core.neighbours import heard_by, located
from edge_app.ipc.messages import METRICS_PERIOD_S, STATE_VALID_S, Report, Reporter
from edge_app.offline.timing import STEP_BUDGET_S, summarize_ms
from edge_app.realtime.evidence_capture import EvidenceCapture
from edge_app.realtime.live_feed import LiveFeed
from edge_app.system.clock import Clock
from hw.errors import InputError
from hw.source import Block, Frame, Mark, ScanBlock

_COUNTS = ("steps", "decisions", "missed_deadlines", "overruns", "catch_ups", "dropped_frames")
_BEHIND_S = STEP_BUDGET_S / 2  # input this old leaves time for one more decision, not for several
_STATE_REFRESH_S = 1.0
_LABEL_REFRESH_S = 0.2  # a label may change with every hop
_RETRY_S = 1.0
log = logging.getLogger(__name__)


class LiveMonitor:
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
        self._stored = monitor.memory
        self.health_flags: dict[str, bool] = {}  # of the service
        self._device, self._reporter, self._set_pins = device, reporter, set_pins
        self._monitors = monitors
        self._clock, self._evidence_capture = Clock(), EvidenceCapture(config, reporter)
        self.live_feed = LiveFeed(config.name, reporter)
        self._state: Payload = {}
        self._state_sent_at_s = self._metrics_sent_at_s = time.monotonic()
        self._steps_s: list[float] = []
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._lateness = Recurrence(times=5, within_s=1.5, over_after_s=5)
        self._is_row_pin_high = False
        self._side_errors = Recurrence(times=1, within_s=0, over_after_s=60)
        self._logged: set[type] = set()
        self._retry_at_s = 0.0

    @property
    def takes_marks(self) -> bool:
        """A recording marks its own rows."""
        pipeline = self.monitor.pipeline
        return (
            pipeline is not None and pipeline.application.works_in_rows and not self.config.source.startswith("file:")
        )

    def mark(self, mark: Mark, plate: str | None = None, row: int | None = None) -> None:
        self.take([ScanBlock(self.monitor.at_s, mark=mark, plate=plate, row=row)], time.monotonic())
        self._set_pins()

    def acknowledge(self, by: str) -> bool:
        """Whether anything waited for it."""
        events = self.monitor.acknowledge(by, self._clock.now()["time"])
        self.tell(events)
        return bool(events)

    def end_plate(self) -> None:
        if self.monitor.is_amid_plate:  # its record says which rows are left
            self.mark("end_plate")

    def take(self, blocks: Sequence[Block], arrived_at_s: float) -> None:
        """Decide on new input. `arrived_at_s` is when the oldest of it was read."""
        now_s = time.monotonic()
        if now_s >= self._retry_at_s:
            with self._failing_alone():
                self._decide(blocks, arrived_at_s, now_s)
        with self._beside_the_alarm():
            self._evidence_capture.tick(self.monitor, now_s)
            self.live_feed.take(blocks, now_s)
        with self._failing_alone():
            self._try_switch(blocks, now_s)

    def _decide(self, blocks: Sequence[Block], arrived_at_s: float, now_s: float) -> None:
        missed = self._counts["missed_deadlines"]
        behind = now_s - arrived_at_s > _BEHIND_S
        self._counts["catch_ups"] += behind
        self._counts["overruns"] += sum(block.after_gap for block in blocks)
        self._counts["dropped_frames"] += sum(block.dropped for block in blocks if isinstance(block, Frame))
        if not self.monitor.at_s or blocks[0].after_gap:
            self._reporter.send(Report("input", self.config.name, blocks[0]))
        for step in self.monitor.feed(blocks, newest_only=behind, now_s=now_s):
            self.tell(step.events)
            self._steps_s.append(time.monotonic() - arrived_at_s)
            self._counts["steps"] += 1
            self._counts["decisions"] += step.scores_q15 is not None and not self.monitor.is_in_standby
            self._counts["missed_deadlines"] += self._steps_s[-1] > STEP_BUDGET_S
        if self._counts["missed_deadlines"] > missed:
            self._lateness.happened(now_s)

    def tell(self, events: Sequence[Event]) -> None:
        """Set the pins, and only then report."""
        monitor, name = self.monitor, self.config.name
        if not events and monitor.memory is self._stored:
            return
        self._set_pins()
        self._stored, when = monitor.memory, self._clock.now()
        with self._beside_the_alarm():
            events = [located(event, name, self._monitors()) for event in events]
        payloads = [event.stamp(self._device, name, monitor.model_version, when) for event in events]
        alarms = [(event, payload) for event, payload in zip(events, payloads, strict=True) if event.kind == "alarm"]
        # Alarms from one frame or row share their evidence, under the first one's id.
        is_kept = (
            bool(alarms)
            and not self.health_flags.get("disk_full")
            and self._evidence_capture.may_keep(time.monotonic())
        )
        for _, payload in alarms:
            payload["evidence"] = alarms[0][1]["id"] if is_kept else None
        for payload in payloads:
            self._reporter.send(Report("event", name, (payload, self._stored)))
        if not payloads:  # a flickering alarm comes and goes without events
            self._reporter.send(Report("memory", name, (self._stored, monitor.model_version)))
        if is_kept:
            with self._beside_the_alarm():
                self._evidence_capture.keep(alarms[0][0], alarms[0][1]["id"], monitor, time.monotonic())

    def tick(self, now_s: float, levels: Mapping[str, bool]) -> None:
        """`levels` are those of the input pins."""
        monitor = self.monitor
        self.health_flags["evidence_fault"] = self._side_errors.holds(now_s)
        with self._failing_alone():
            self._follow_pins(levels, now_s)
        events = monitor.tick(now_s) + monitor.note_health_flag("missed_deadlines", self._lateness.holds(now_s))
        for cause, holds in self.health_flags.items():
            events += monitor.note_health_flag(cause, holds)
        self.tell(events)
        with self._failing_alone():
            self._send_state(now_s)
        with self._beside_the_alarm():
            self._evidence_capture.tick(monitor, now_s)
            if now_s - self._metrics_sent_at_s >= METRICS_PERIOD_S:
                self._send_metrics(now_s)
            self.live_feed.tick(monitor, now_s)

    def stop(self) -> None:
        self.end_plate()
        with self._beside_the_alarm():
            self._evidence_capture.finish(self.monitor)
            self._send_metrics(time.monotonic())

    @contextmanager
    def _failing_alone(self) -> Iterator[None]:
        """After an error this monitor says that it has failed, and starts afresh a moment later. The others go on."""
        try:
            yield
        except Exception as error:
            self._retry_at_s = time.monotonic() + _RETRY_S
            if isinstance(error, InputError):
                self.tell(self.monitor.fail("unusable", str(error)))
            else:
                self._log_once(error)
                self.tell(self.monitor.fail("crashed", repr(error)))
            if self.monitor.pipeline:
                with suppress(Exception):  # the next step would fail again, and say so
                    self.monitor.pipeline.reset()

    @contextmanager
    def _beside_the_alarm(self) -> Iterator[None]:
        """An error in evidence, a view or metrics shows in health, and stops no decision."""
        try:
            yield
        except Exception as error:
            self._side_errors.happened(time.monotonic())
            self._log_once(error)

    def _log_once(self, error: Exception) -> None:
        if type(error) not in self._logged:
            self._logged.add(type(error))
            log.error("An error in monitor '%s'", self.config.name, exc_info=error)

    def _follow_pins(self, levels: Mapping[str, bool], now_s: float) -> None:
        config = self.config
        if config.running_pin:
            self.tell(self.monitor.note_running_pin(levels[config.running_pin]))
        if config.suppress_pin:
            self.monitor.note_suppress_pin(levels[config.suppress_pin], now_s)
        if config.row_pin and self.takes_marks and levels[config.row_pin] != self._is_row_pin_high:
            self._is_row_pin_high = levels[config.row_pin]
            self.mark("start_row" if self._is_row_pin_high else "end_row")

    def _send_state(self, now_s: float) -> None:
        state = self.monitor.state()
        urgent = any(state[key] != self._state.get(key) for key in state if key not in ("label", "confidence"))
        wait_s = _STATE_REFRESH_S if state["label"] == self._state.get("label") else _LABEL_REFRESH_S
        if not urgent and now_s - self._state_sent_at_s < wait_s:
            return
        self._state, self._state_sent_at_s = state, now_s
        label = self.monitor.alarm_label if self.monitor.is_deciding else None
        if label and (heard := heard_by(label, self.config.name, self._monitors())):
            state = {**state, "best_sensor": next(iter(heard)), "heard_db": heard}
        stamps = {"model": self.monitor.model_version, **self._clock.now(STATE_VALID_S)}
        self._reporter.send(Report("state", self.config.name, state | stamps))

    def _send_metrics(self, now_s: float) -> None:
        pipeline = self.monitor.pipeline
        if pipeline is None:
            return
        metrics = {
            **self._clock.now(),
            "step_ms": summarize_ms(self._steps_s) if self._steps_s else None,
            "level_db": pipeline.front_end.level_db if self._steps_s else None,
            "threads": pipeline.threads,
            "hop_ms": round(1000 * pipeline.application.hop_s, 3),
            **self._counts,
            "lost_events": self._reporter.lost_events[self.config.name],
        }
        self._reporter.send(Report("metrics", self.config.name, metrics))
        self._steps_s, self._metrics_sent_at_s = [], now_s

    def _try_switch(self, blocks: Sequence[Block], now_s: float) -> None:
        successor = self.monitor.successor
        if successor is None:
            return
        try:
            is_due = self.monitor.prepare_successor(blocks)
        except Exception as error:
            self.monitor.offer(None)
            self._reporter.send(Report("unfit", self.config.name, (successor.manifest.model_version, str(error))))
            return
        if is_due:
            with self._beside_the_alarm():
                self._evidence_capture.finish(self.monitor)
                self._send_metrics(now_s)  # so that none mixes two models
            self.tell(self.monitor.switch(now_s))
