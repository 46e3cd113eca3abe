"""The core that `run`, `replay`, `evaluate` and `bench` all drive.

Input, commands and time go in. Events and output levels come out. It reads no clock and does no I/O.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_app.core.alarm_memory import Memory
from edge_app.core.annunciator import Annunciator
from edge_app.core.baseline.changes import EvidenceWithBaseline
from edge_app.core.baseline.observer import Observer
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.relay import BaselineRelay
from edge_app.core.baseline.watch import BaselineWatch, Observed
from edge_app.core.commands import OwnCommand
from edge_app.core.dial import Dial, tune_events
from edge_app.core.events import Event, Evidence, View
from edge_app.core.ewma import Q15
from edge_app.core.findings import FindingsRelay
from edge_app.core.health import Health, Recurrence
from edge_app.core.interfaces import Application, Window, allowed_suppression_s
from edge_app.core.listener import Listener
from edge_app.core.payloads import AlarmSummary, JsonObject, MonitorState, UpdateOutcome
from edge_app.core.pipeline import Pipeline
from edge_app.core.presence import LIKE_REST, SHOWS_REST, Activity, Circumstances
from edge_app.core.site import DEFAULT_SITE, Site
from edge_app.core.standby import Standby
from edge_app.core.succession import Successor
from edge_app.core.suppression import Suppression
from edge_app.core.trigger import same_alarm_for_s
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from firmware.manifest import UNUSUAL, Manifest
from hw.source import Block, SoundBlock

_WAKING_S = 2.0  # to fill a window with what a machine that has started sounds like
_OBSERVED_LATE_S = 0.025  # a window this soon after an observation goes first, since it may raise a pin
_NOT_YET_MONITORING = ("no_model", "learning")


class Step(NamedTuple):
    """The outcome of one window, or of one observation for the baseline."""

    at_s: float
    scores_q15: Q15 | None  # before smoothing; None if there was nothing to judge
    events: list[Event]
    observed: Observed | None = None


class Outputs(NamedTuple):
    """What a monitor's pins are to show."""

    alarms: list[str]  # the labels, the most pressing first
    horn: bool
    fault: bool
    own_pins: tuple[str, ...] = ()  # the keys of the application's own that are active
    unusual: bool = False


class Monitor:
    """One sensor's alarm state, health and baseline, which outlive any model. `now_s` is always the monotonic clock."""

    def __init__(
        self,
        model: Bundle | Pipeline | Listener | None,
        site: Site = DEFAULT_SITE,
        threads: int = 1,
        *,
        memory: Memory | None = None,
        dial: Dial | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        """With a listener in place of a model, it monitors by its baseline alone."""
        if isinstance(model, Bundle):
            model = Pipeline(model, site, threads)
        self.pipeline = model if isinstance(model, Pipeline) else None
        self.intake = model  # what takes the input now
        self._site = site
        self.dial = dial or site.dial
        self._begin(memory, baseline)
        self._set_dial(self.dial)

    def reset(self) -> None:
        """Forget everything but the baseline, as before a new recording."""
        self._running_intake.reset()
        self._begin(None, self.baseline_watch.baseline)

    def _begin(self, memory: Memory | None, baseline: Baseline | None) -> None:
        self.at_s = 0.0
        self.health = Health(self.application.starts_within_s if self.intake else 0.0)
        self._annunciator = Annunciator(self._site.latch, memory, self._site)
        self._findings = FindingsRelay(self._annunciator)
        self._standby = Standby()
        self._suppression = Suppression(self._allowed_suppression_s())
        self._overruns = Recurrence(times=3, within_s=10, over_after_s=10)
        self._successor: Successor | None = None
        self._observer = Observer(self._site.channel, self._site.index)
        self.baseline_watch = BaselineWatch(baseline, self.dial, self._annunciator.standing)
        self._departures = BaselineRelay(self.baseline_watch, self._annunciator, self.health)
        self.is_learning = False  # it shows in health until there is something to monitor by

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
        return self._running_intake.application

    @property
    def can_learn(self) -> bool:
        return self.intake is not None and self.application.has_baseline

    @property
    def model_version(self) -> str:
        return self.manifest.model_version if self.pipeline else ""

    @property
    def memory(self) -> Memory:
        """What to store for the next start. It is another object after each change."""
        return self._annunciator.memory

    @property
    def outputs(self) -> Outputs:
        """Beside a model that knows faults, `unusual` has only its own pin."""
        annunciator = self._annunciator
        alarms = annunciator.shown
        horn = annunciator.state in ("unacknowledged", "latched")
        is_unusual = UNUSUAL in alarms
        if is_unusual and self.pipeline and not self._model_knows_unusual:
            alarms = annunciator.shown_without(UNUSUAL)
            horn = horn and bool(alarms)
        return Outputs(
            alarms=alarms,
            horn=horn,
            fault=self.health.status != "ok",
            own_pins=self.pipeline.judge.active_pins if self.pipeline else (),
            unusual=is_unusual,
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
        watch = self.baseline_watch
        is_trusted = self.intake is not None and self.health.is_working
        is_trusted = is_trusted and not (self._running_intake.input_problem or watch.sensor_cause)
        label = "unknown"
        confidence = None
        if self.pipeline is None:
            is_trusted = is_trusted and watch.finding is not None
            label = "normal" if is_trusted and self.is_deciding else label
        elif is_trusted and self.is_deciding:
            label, confidence = self.pipeline.judge.leader()
        alarm_label = self.alarm_label
        state: MonitorState = {
            "label": alarm_label or label,
            "confidence": confidence if alarm_label in (None, label) else None,
            "alarm": self._alarm_summary(is_trusted),
            "alarm_state": self._annunciator.state,
            "alarm_id": self._annunciator.alarm_id,
            "acknowledged_by": self.memory.acknowledged_by,
            "acknowledged_at": self.memory.acknowledged_at,
            "at_rest": is_trusted and self._activity == "at_rest",
            "suppressed": self._suppression.is_active,
            "standby": self._standby.is_active,
            "health": self.health.status,
            "cause": self.health.cause,
            "location": self._site.location,
            "sensitivity": self.dial.sensitivity,
            "confirm_ms": self.dial.confirm_ms,
        }
        if self.can_learn:
            state["baseline"] = watch.status
        if priority := self._annunciator.priority_of(self._annunciator.shown):
            state["priority"] = priority
        return state

    def evidence(self, at_s: float, is_departure: bool = False) -> Evidence | None:
        """The input around an alarm that brought none of its own. `is_departure` is for one of the baseline's."""
        front_end = self._running_intake.front_end
        evidence = front_end.long_evidence(at_s) if is_departure else front_end.evidence(at_s)
        watch = self.baseline_watch
        if evidence and watch.baseline:
            return EvidenceWithBaseline(evidence, watch.baseline, watch.announced if is_departure else None)
        return evidence

    def view(self) -> tuple[View, JsonObject] | None:
        """The newest input and the findings on it, for the console. None if nothing has come since the last."""
        view = self.intake.front_end.view() if self.intake else None
        if view is None:
            return None
        findings = {**(self.pipeline.judge.view() if self.pipeline else {}), **self.baseline_watch.view()}
        return view, {**findings, "is_alarm": self.alarm_label is not None, "is_deciding": self.is_deciding}

    def strength_db(self, label: str) -> float | None:
        """How well it hears this fault, where its model can compare sensors."""
        return self.running_pipeline.judge.strength_db(label, self.baseline_watch.heard_db)

    # Input and time

    def feed(self, blocks: Sequence[Block], newest_only: bool = False, now_s: float | None = None) -> Iterator[Step]:
        """Take in every block, and yield after each decision so that the caller can set pins at once.

        Without `now_s`, time is the position in the input.
        """
        intake = self._running_intake
        may_skip = newest_only and intake.application.is_continuous
        newest: list[Window] = []
        for block in blocks:
            if block.after_gap and self.health.cause != "device_lost":
                self.health.interrupted("overruns")
                self._overruns.happened(block.end_s)
            windows = intake.push(block)
            if isinstance(block, SoundBlock):
                self._observer.push(block)
            self.at_s = block.end_s
            if not windows and self._is_paused_by_standby:  # a window may never fill, and that is no failure
                windows = [Window(block.end_s, None, intake.flaw)]
            if may_skip:
                newest = windows[-1:] or newest
                continue
            for window in windows:
                if self._observer.is_due:
                    yield from self._observe(window.at_s - _OBSERVED_LATE_S, now_s)
                yield self._step(window, now_s)
            if self._observer.is_due:
                yield from self._observe(math.inf, now_s)
        if may_skip:
            yield from (self._step(window, now_s) for window in newest)
            yield from self._observe(math.inf, now_s)

    def tick(self, now_s: float) -> list[Event]:
        """Let time pass, with or without input."""
        events = self.health.tick(self.at_s, now_s) if self.intake else self.fail("no_model")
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
        if self.intake:
            self.intake.reset()
        self._observer = Observer(self._site.channel, self._site.index)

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
        self.baseline_watch.confirm_afresh()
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
        is_new = successor is not None and not (self.pipeline and successor.manifest == self.manifest)
        self._successor = Successor(successor, outcome) if successor and is_new else None
        self._set_dial(self.dial)

    @property
    def successor(self) -> Pipeline | None:
        return self._successor.pipeline if self._successor else None

    def prepare_successor(self, blocks: Sequence[Block]) -> bool:
        """Give it the input that has just been fed. Returns whether it can take over with no moment unwatched."""
        if self._successor is None or self.is_amid_job:
            return False
        is_amid_alarm = self._is_amid_alarm and self._annunciator.state != "shelved"  # a shelved one may never end
        return self._successor.is_ready(blocks, self._circumstances, is_amid_alarm)

    def switch(self, now_s: float) -> list[Event]:
        """To the successor. An alarm stands until that is sure that it is over."""
        successor = self._successor or Successor(self.running_pipeline, "switched")
        pipeline = successor.pipeline
        if self.pipeline:
            pipeline.assume_input_problem(self.pipeline.input_problem)  # until it has seen for itself
        else:
            self.health.expect_model(pipeline.application.starts_within_s, now_s)
        self.pipeline = self.intake = pipeline
        self._successor = None
        self._findings.has_held_back_items = True
        self._suppression.limit_s = self._allowed_suppression_s()
        return [successor.update_event(self.at_s), *self._follow([], self.at_s, now_s)]

    # Internals

    def _set_dial(self, dial: Dial) -> None:
        self.dial = dial
        self.baseline_watch.tune(dial)
        for pipeline in filter(None, (self.pipeline, self.successor)):
            pipeline.tune(dial)

    @property
    def _running_intake(self) -> Pipeline | Listener:
        return self.intake or self.running_pipeline

    @property
    def _model_knows_unusual(self) -> bool:
        """As one does that was trained on normal sound alone."""
        return self.pipeline is not None and UNUSUAL in self.pipeline.judge.faults

    @property
    def _activity(self) -> Activity:
        """The model's word, unless it cannot tell, or fails to hear the machine that the baseline knows."""
        watch = self.baseline_watch
        if (
            watch.raises_alarms
            and watch.activity == "working"
            and watch.newest
            and watch.newest.situation.rest == "gone"
        ):
            return "working"
        if self.pipeline and self.pipeline.activity != "unknown":
            return self.pipeline.activity
        if self._is_paused_by_standby and self._running_intake.situation().flaw in SHOWS_REST:
            return "at_rest"
        return watch.activity

    @property
    def _is_amid_alarm(self) -> bool:
        """The model finds the fault that stands, or has not yet had the time to."""
        if self.pipeline is None or not self._annunciator.standing:
            return False
        is_starting = not self.pipeline.is_settled(self.at_s) and self.health.status != "failure"
        return is_starting or bool(self.pipeline.judge.found)

    @property
    def _circumstances(self) -> Circumstances:
        watch = self.baseline_watch
        alarm_label = next(iter(self.memory.standing), None)
        return Circumstances(
            alarm_label=None if alarm_label == UNUSUAL and watch.is_unusual else alarm_label,
            fault_levels_db=self.memory.fault_levels_db,
            is_suppressed=self._suppression.is_active,
            is_in_standby=self._standby.is_active,
            is_said_to_run=self._standby.running_pin is True,
            has_confirmed_baseline=watch.raises_alarms,
            is_like_baseline=watch.is_normal,
            is_near_baseline=watch.is_near,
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
        if self.intake is None:
            return self._site.suppress_limit_s or 0.0
        return allowed_suppression_s(self.application, self._site)

    def _step(self, window: Window, now_s: float | None) -> Step:
        intake = self._running_intake
        at_s = window.at_s
        now_s = at_s if now_s is None else now_s
        is_in_standby = self._is_paused_by_standby
        is_silent_at_rest = is_in_standby and window.cause in LIKE_REST
        events = self._note_readiness(at_s) if self.pipeline is None else []
        if window.cause and not is_silent_at_rest:
            self.health.interrupted(window.cause)
            events += self.health.tick(at_s, now_s)
        else:
            events += self.health.decided(at_s, now_s)
        events += self.health.note("overruns", self._overruns.holds(at_s), at_s)
        events += self._annunciator.tick(at_s, now_s)
        scores_q15 = None
        if isinstance(intake, Listener):
            intake.check(window, is_in_standby)
            events += self.health.note_input_problem(intake.input_problem, at_s)
        elif window.features is not None or window.scene is not None:
            scores_q15, judged = intake.decide(window, self._circumstances)
            events += self.health.note_input_problem(intake.input_problem, at_s)
            events += self._follow(judged, at_s, now_s)
        elif window.cause:
            intake.activity = "at_rest" if is_in_standby and window.cause in SHOWS_REST else "unknown"
            self._annunciator.note_decision(False, at_s, same_alarm_for_s(intake.rule))
        if is_silent_at_rest:
            intake.assume_input_problem("")
            events += self.health.note_input_problem("", at_s)
        if is_in_standby:
            events += self._check_standby(at_s, now_s)
        return Step(at_s, scores_q15, events)

    def _note_readiness(self, at_s: float) -> list[Event]:
        """Without a model, only a confirmed baseline monitors."""
        cause = "learning" if self.is_learning else "no_model"
        return self.health.note_one_of(_NOT_YET_MONITORING, "" if self.baseline_watch.raises_alarms else cause, at_s)

    def _observe(self, until_s: float, now_s: float | None) -> Iterator[Step]:
        for observation in self._observer.observations(until_s):
            situation = self._running_intake.situation()
            situation = situation._replace(
                alarm_label=next(iter(self.memory.standing), None),
                is_paused=self._suppression.is_active or self._standby.is_active,
                must_work=situation.must_work or self._standby.running_pin is True,
            )
            is_own_label = not self._model_knows_unusual
            at_s = observation.at_s
            events = self._departures.pass_on(observation, situation, at_s if now_s is None else now_s, is_own_label)
            yield Step(at_s, None, events, self.baseline_watch.newest)

    def _follow(self, judged: list[Event], at_s: float, now_s: float) -> list[Event]:
        may_raise = not (self._suppression.is_active or self._is_paused_by_standby)
        if self.baseline_watch.overrules_model and not self.memory.standing:
            may_raise = False
        may_clear = not (self._suppression.is_active or (self.memory.standing and self._departures.holds_alarm))
        events = self._findings.pass_on(
            self.running_pipeline, judged, at_s, now_s, may_raise=may_raise, may_clear=may_clear
        )
        if events and events[-1].kind in ("alarm", "flicker"):
            self.baseline_watch.note_named_alarm()
        return events

    def _check_standby(self, at_s: float, now_s: float) -> list[Event]:
        events = self._follow_standby(self._standby.note_activity(self._activity, at_s))
        if self._standby.is_at_rest:
            events += self._annunciator.end(Event("clear", at_s, "The machine has stopped."), now_s)
            self._findings.has_held_back_items = True
            self.baseline_watch.confirm_afresh()
        return events + self.health.note("not_at_rest", self._standby.is_contradicted, at_s)

    def _follow_standby(self, events: list[Event]) -> list[Event]:
        """`events` tell that it has begun or ended, if it has."""
        if not events or self.intake is None or not self.application.is_continuous:
            return events
        self.intake.assume_input_problem("")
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
