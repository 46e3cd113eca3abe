"""The core that `run`, `replay`, `evaluate` and `bench` all drive.

Input, commands and time go in. Events and output levels come out. It reads no clock and does no I/O.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_app.core.alarm_memory import Memory
from edge_app.core.annunciator import Annunciator
from edge_app.core.commands import OwnCommand
from edge_app.core.dial import Dial, tune_events
from edge_app.core.events import Event, Evidence, View
from edge_app.core.ewma import Q15
from edge_app.core.findings import FindingsRelay
from edge_app.core.health import Health, Recurrence
from edge_app.core.interfaces import Application, Window, allowed_suppression_s
from edge_app.core.payloads import AlarmSummary, JsonObject, MonitorState, UpdateOutcome
from edge_app.core.pipeline import Pipeline
from edge_app.core.presence import LIKE_REST, SHOWS_REST, Circumstances
from edge_app.core.site import DEFAULT_SITE, Site
from edge_app.core.standby import Standby
from edge_app.core.suppression import Suppression
from edge_app.core.trigger import same_alarm_for_s
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from firmware.manifest import Manifest
from hw.source import Block

_WAKING_S = 2.0  # to fill a window with what a machine that has started sounds like


class Step(NamedTuple):
    """The outcome of one window."""

    at_s: float
    scores_q15: Q15 | None  # before smoothing; None if there was nothing to judge
    events: list[Event]


class Outputs(NamedTuple):
    """What a monitor's pins are to show."""

    alarms: list[str]  # the labels, the most pressing first
    horn: bool
    fault: bool
    own_pins: tuple[str, ...] = ()  # the keys of the application's own that are active


class Monitor:
    """One sensor's alarm state and health, which outlive any model. `now_s` is always the monotonic clock."""

    def __init__(
        self,
        model: Bundle | Pipeline | None,
        site: Site = DEFAULT_SITE,
        threads: int = 1,
        *,
        memory: Memory | None = None,
        dial: Dial | None = None,
    ) -> None:
        self.pipeline = Pipeline(model, site, threads) if isinstance(model, Bundle) else model
        self._site = site
        self._begin(memory)
        self._set_dial(dial or site.dial)

    def reset(self) -> None:
        """Forget everything, as before a new recording."""
        self.running_pipeline.reset()
        self._begin(None)

    def _begin(self, memory: Memory | None) -> None:
        self.at_s = 0.0
        self.health = Health(self.application.starts_within_s if self.pipeline else 0.0)
        self._annunciator = Annunciator(self._site.latch, memory, self._site)
        self._findings = FindingsRelay(self._annunciator)
        self._standby = Standby()
        self._suppression = Suppression(self._allowed_suppression_s())
        self._overruns = Recurrence(times=3, within_s=10, over_after_s=10)
        self._successor: Pipeline | None = None
        self._successor_outcome: UpdateOutcome = "switched"

    # What it shows

    @property
    def running_pipeline(self) -> Pipeline:
        if self.pipeline is None:
            raise FirmwareError("this monitor has no model; flash one")
        return self.pipeline

    @property
    def bundle(self) -> Bundle:
        return self.running_pipeline.bundle

    @property
    def manifest(self) -> Manifest:
        return self.running_pipeline.manifest

    @property
    def application(self) -> Application:
        return self.running_pipeline.application

    @property
    def model_version(self) -> str:
        return self.manifest.model_version if self.pipeline else ""

    @property
    def memory(self) -> Memory:
        """What to store for the next start. It is another object after each change."""
        return self._annunciator.memory

    @property
    def outputs(self) -> Outputs:
        return Outputs(
            alarms=self._annunciator.shown,
            horn=self._annunciator.state in ("unacknowledged", "latched"),
            fault=self.health.status != "ok",
            own_pins=self.pipeline.judge.active_pins if self.pipeline else (),
        )

    @property
    def alarm_label(self) -> str | None:
        return next(iter(self._annunciator.shown), None)

    @property
    def is_amid_job(self) -> bool:
        return self.pipeline is not None and self.pipeline.judge.is_amid_job

    @property
    def is_in_standby(self) -> bool:
        """A job that is done in standby is still judged, or the lack of an alarm would look like a pass."""
        return self._standby.is_active and not self.is_amid_job

    @property
    def is_held_back(self) -> bool:
        return self._suppression.is_active or self.is_in_standby

    @property
    def is_deciding(self) -> bool:
        return self.health.is_working and not self.is_held_back

    def state(self) -> MonitorState:
        """A monitor that cannot trust its input says unknown, never normal. An alarm that was active stays so."""
        is_trusted = self.pipeline is not None and self.health.is_working and not self.pipeline.input_problem
        label = "unknown"
        confidence = None
        if is_trusted and self.is_deciding:
            label, confidence = self.running_pipeline.judge.leader()
        alarm_label = self.alarm_label
        return {
            "label": alarm_label or label,
            "confidence": confidence if alarm_label in (None, label) else None,
            "alarm": self._alarm_summary(is_trusted),
            "alarm_state": self._annunciator.state,
            "alarm_id": self._annunciator.alarm_id,
            "acknowledged_by": self.memory.acknowledged_by,
            "acknowledged_at": self.memory.acknowledged_at,
            "at_rest": is_trusted and self.running_pipeline.activity == "at_rest",
            "suppressed": self._suppression.is_active,
            "standby": self._standby.is_active,
            "health": self.health.status,
            "cause": self.health.cause,
            "location": self._site.location,
            **self.dial.setting,
        }

    def evidence(self, at_s: float) -> Evidence | None:
        """The input around an alarm that brought none of its own."""
        return self.running_pipeline.front_end.evidence(at_s)

    def view(self) -> tuple[View, JsonObject] | None:
        """The newest input and the findings on it, for the console. None if nothing has come since the last."""
        view = self.pipeline.front_end.view() if self.pipeline else None
        if view is None:
            return None
        findings = self.running_pipeline.judge.view()
        return view, {**findings, "is_alarm": self.alarm_label is not None, "is_deciding": self.is_deciding}

    # Input and time

    def feed(self, blocks: Sequence[Block], newest_only: bool = False, now_s: float | None = None) -> Iterator[Step]:
        """Take in every block, and yield after each decision so that the caller can set pins at once.

        Without `now_s`, time is the position in the input.
        """
        pipeline = self.running_pipeline
        may_skip = newest_only and pipeline.application.is_continuous
        newest: list[Window] = []
        for block in blocks:
            if block.after_gap and self.health.cause != "device_lost":
                self.health.interrupted("overruns")
                self._overruns.happened(block.end_s)
            windows = pipeline.push(block)
            self.at_s = block.end_s
            if not windows and self._is_paused_by_standby:  # a window may never fill, and that is no failure
                windows = [Window(block.end_s, None, pipeline.flaw)]
            if may_skip:
                newest = windows[-1:] or newest
            else:
                yield from (self._step(window, now_s) for window in windows)
        yield from (self._step(window, now_s) for window in newest)

    def tick(self, now_s: float) -> list[Event]:
        """Let time pass, with or without input."""
        events = self.health.tick(self.at_s, now_s) if self.pipeline else self.fail("no_model")
        return events + self._follow_suppression(now_s) + self._annunciator.tick(self.at_s, now_s)

    def note_running_pin(self, is_high: bool) -> list[Event]:
        return self._follow_standby(self._standby.note_pin(is_high, self.at_s))

    def note_suppress_pin(self, is_high: bool, now_s: float) -> None:
        """It takes effect at the next tick."""
        self._suppression.note_pin(is_high, now_s)

    def note_health_flag(self, cause: str, holds: bool) -> list[Event]:
        """A trouble of the board or of the service process has begun or ended."""
        return self.health.note(cause, holds, self.at_s)

    def forget_input(self) -> None:
        """Start the model's pipeline afresh, as after an error. The alarm and health stay."""
        if self.pipeline:
            self.pipeline.reset()

    def fail(self, cause: str, detail: str = "") -> list[Event]:
        """No decisions can come. It ends when they come again."""
        self._annunciator.note_decision(False, self.at_s, 0.0)
        return self.health.fail(cause, self.at_s, detail)

    # Commands

    def acknowledge(self, by: str, time: str) -> list[Event]:
        return self._annunciator.acknowledge(self.at_s, by, time)

    def shelve(self, seconds: float, by: str, now_s: float) -> list[Event]:
        return self._annunciator.shelve(self.at_s, now_s, seconds, by)

    def unshelve(self, by: str) -> list[Event]:
        return self._annunciator.unshelve(self.at_s, by)

    def reset_alarm(self, by: str, now_s: float) -> list[Event]:
        if self.pipeline:
            self.pipeline.judge_afresh()
        return self._annunciator.reset(self.at_s, now_s, by)

    def suppress(self, seconds: float, by: str, now_s: float) -> tuple[float, list[Event]]:
        """Returns the seconds granted too. 0 seconds ends what an earlier command began."""
        granted_s = self._suppression.command(seconds, by, now_s)
        return granted_s, self._follow_suppression(now_s)

    def set_standby(self, is_off: bool, by: str) -> list[Event]:
        return self._follow_standby(self._standby.command(is_off, by, self.at_s))

    def tune(self, dial: Dial, by: str) -> list[Event]:
        events = tune_events(self.dial, dial, by, self.at_s)
        self._set_dial(dial)
        return events

    # An application's own commands

    def takes(self, command: OwnCommand) -> bool:
        return self.pipeline is not None and type(command) in self.pipeline.plugin.commands

    def apply(self, command: OwnCommand) -> list[Event]:
        """Only the annunciator raises and clears alarms."""
        events = command.apply(self.running_pipeline.judge, self.at_s)
        return [event for event in events if event.kind not in ("alarm", "clear")]

    def command_for_pin(self, key: str, is_high: bool) -> OwnCommand | None:
        """What a change of one of the application's own input pins stands for."""
        return self.running_pipeline.plugin.command_for_pin(key, is_high)

    def end_of_job(self) -> Block | None:
        """A block that breaks off the job under way, if there is one."""
        return self.pipeline.judge.end_of_job(self.at_s) if self.pipeline else None

    # A change of model

    def offer(self, successor: Pipeline | None, outcome: UpdateOutcome = "switched") -> None:
        """Have a model run beside this one. None, or the model that runs, takes an offer back."""
        is_running = successor is not None and self.pipeline is not None and successor.manifest == self.manifest
        self._successor = None if is_running else successor
        self._successor_outcome = outcome
        self._set_dial(self.dial)

    @property
    def successor(self) -> Pipeline | None:
        return self._successor

    def prepare_successor(self, blocks: Sequence[Block]) -> bool:
        """Give it the input that has just been fed. Returns whether it can take over with no moment unwatched."""
        successor = self._successor
        if successor is None or self.is_amid_job:
            return False
        windows = [window for block in blocks for window in successor.push(block)]
        # The alarm of a model that is being withdrawn may never end, and neither may one that the crew has shelved.
        if self._is_amid_alarm and self._successor_outcome == "switched" and self._annunciator.state != "shelved":
            return False
        if self._standby.is_active and successor.flaw in ("", *LIKE_REST):
            return True
        if not windows or windows[-1].cause:
            return False
        successor.decide(windows[-1], self._circumstances)
        return True

    def switch(self, now_s: float) -> list[Event]:
        """To the successor. An alarm stands until that is sure that it is over."""
        input_problem = self.pipeline.input_problem if self.pipeline else ""
        pipeline = self._successor or self.running_pipeline
        self.pipeline = pipeline
        pipeline.assume_input_problem(input_problem)  # until it has seen for itself
        self._successor = None
        self._findings.has_held_back_items = True
        self._suppression.limit_s = self._allowed_suppression_s()
        self.health.expect_model(pipeline.application.starts_within_s, now_s)
        again = " again" if self._successor_outcome == "restored" else ""
        message = f"Now running model {self.model_version}{again}."
        update = Event("update", self.at_s, message, details={"outcome": self._successor_outcome})
        return [update, *self._follow([], self.at_s, now_s)]

    # Internals

    def _set_dial(self, dial: Dial) -> None:
        self.dial = dial
        for pipeline in filter(None, (self.pipeline, self._successor)):
            pipeline.tune(dial)

    @property
    def _is_amid_alarm(self) -> bool:
        """The model finds the fault that stands, or has not yet had the time to."""
        if self.pipeline is None or not self._annunciator.standing:
            return False
        is_starting = not self.pipeline.is_settled(self.at_s) and self.health.status != "failure"
        return is_starting or bool(self.pipeline.judge.found)

    @property
    def _circumstances(self) -> Circumstances:
        return Circumstances(
            alarm_label=next(iter(self.memory.standing), None),
            fault_levels_db=self.memory.fault_levels_db,
            is_suppressed=self._suppression.is_active,
            is_in_standby=self._standby.is_active,
            is_said_to_run=self._standby.running_pin is True,
        )

    @property
    def _is_paused_by_standby(self) -> bool:
        return self._standby.is_active and self.application.is_continuous

    def _alarm_summary(self, is_trusted: bool) -> AlarmSummary:
        if self.alarm_label:
            return "active"
        if not is_trusted:
            return "unknown"
        if self.is_in_standby:
            return "standby"
        return "suppressed" if self._suppression.is_active else "normal"

    def _allowed_suppression_s(self) -> float:
        if self.pipeline is None:
            return self._site.suppress_limit_s or 0.0
        return allowed_suppression_s(self.application, self._site)

    def _step(self, window: Window, now_s: float | None) -> Step:
        pipeline = self.running_pipeline
        at_s = window.at_s
        now_s = at_s if now_s is None else now_s
        is_in_standby = self._is_paused_by_standby
        is_silent_at_rest = is_in_standby and window.cause in LIKE_REST
        if window.cause and not is_silent_at_rest:
            self.health.interrupted(window.cause)
            events = self.health.tick(at_s, now_s)
        else:
            events = self.health.decided(at_s, now_s)
        events += self.health.note("overruns", self._overruns.holds(at_s), at_s)
        events += self._annunciator.tick(at_s, now_s)
        scores_q15 = None
        if window.features is not None or window.scene is not None:
            scores_q15, judged = pipeline.decide(window, self._circumstances)
            events += self.health.note_input_problem(pipeline.input_problem, at_s)
            events += self._follow(judged, at_s, now_s)
        elif window.cause:
            pipeline.activity = "at_rest" if is_in_standby and window.cause in SHOWS_REST else "unknown"
            self._annunciator.note_decision(False, at_s, same_alarm_for_s(pipeline.rule))
        if is_silent_at_rest:
            pipeline.assume_input_problem("")
            events += self.health.note_input_problem("", at_s)
        if is_in_standby:
            events += self._check_standby(at_s, now_s)
        return Step(at_s, scores_q15, events)

    def _follow(self, judged: list[Event], at_s: float, now_s: float) -> list[Event]:
        may_clear = not self._suppression.is_active
        may_raise = may_clear and not self._is_paused_by_standby
        return self._findings.pass_on(
            self.running_pipeline, judged, at_s, now_s, may_raise=may_raise, may_clear=may_clear
        )

    def _check_standby(self, at_s: float, now_s: float) -> list[Event]:
        events = self._follow_standby(self._standby.note_activity(self.running_pipeline.activity, at_s))
        if self._standby.is_at_rest:
            events += self._annunciator.end(Event("clear", at_s, "The machine has stopped."), now_s)
            self._findings.has_held_back_items = True
        return events + self.health.note("not_at_rest", self._standby.is_contradicted, at_s)

    def _follow_standby(self, events: list[Event]) -> list[Event]:
        """`events` tell that it has begun or ended, if it has."""
        if not events or self.pipeline is None or not self.application.is_continuous:
            return events
        self.pipeline.assume_input_problem("")
        if not self._standby.is_active:
            self._listen_again()
            self.health.allow_pause(_WAKING_S)
        return (
            events + self.health.note("not_at_rest", False, self.at_s) + self.health.note_input_problem("", self.at_s)
        )

    def _follow_suppression(self, now_s: float) -> list[Event]:
        events = self._suppression.tick(self.at_s, now_s)
        if events and not self._suppression.is_active:
            self._listen_again()
        return events

    def _listen_again(self) -> None:
        """What was held back must not alarm as it dies away."""
        if self.pipeline and not self.pipeline.judge.is_quiet:
            self.pipeline.confirm_afresh()
