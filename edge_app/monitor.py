"""The core that `run`, `replay`, `evaluate` and `bench` all drive: input and time in, events out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# NumPy would load these on first use, which takes an alarm's step past its budget.
import numpy.fft
import numpy.ma  # noqa: F401

from edge_app.annunciator import Annunciator, flicker_s
from edge_app.applications import application_of
from edge_app.events import Event, Payload
from edge_app.ewma import Q15
from edge_app.familiarity import GLANCE_S, Doubt
from edge_app.frontend import Window
from edge_app.health import Health, Recurrence
from edge_app.inference import Int8Model
from edge_app.site import ANYWHERE, Site
from firmware.bundle import MODEL, Bundle
from hw.source import Block

_AT_REST = ("silence", "black", "washed_out", "covered", "frozen")  # how a machine that is off may sound or look
_LOUD = ("clipping", "unfamiliar")  # how what alarms are suppressed for may sound
_WAKING_S = 2.0  # to fill a window with what a machine that has started sounds like


class Step(NamedTuple):
    at_s: float
    scores_q15: Q15 | None  # before smoothing; None if there was nothing to judge
    events: list[Event]


class Monitor:
    def __init__(self, bundle: Bundle, site: Site = ANYWHERE, threads: int = 1) -> None:
        self.bundle, self.manifest, self.threads = bundle, bundle.manifest, threads
        self.application = application_of(bundle)
        while 1000 * self.application.hop_s < 0.99 * (site.hop_ms or 0) and (coarser := self.application.coarser()):
            self.application = coarser
        self._model = Int8Model(bundle.members[MODEL], bundle.name, threads)
        self.site = site
        self.is_suppressed = False  # the input is still checked, but raises and clears nothing
        self.is_in_standby = False
        self.reset()

    def reset(self) -> None:
        """Forget all input, as before a new recording."""
        self.front_end = self.application.front_end(self.site)
        self.health = Health(self.application.starts_within_s)
        self.annunciator = Annunciator(self.site.latch)
        self._doubt = Doubt(self.manifest)
        self._overruns = Recurrence(times=3, within_s=10, over_after_s=10)
        self._flaw = ""  # of the newest window
        self._glanced_at_s = -math.inf
        self.at_s = 0.0
        self.judge_afresh()

    def judge_afresh(self) -> None:
        self.judge = self.application.judge(self.manifest, self.site)
        self._judging_since_s = math.inf

    @property
    def alarm_label(self) -> str | None:
        return next(iter(self.annunciator.shown), None)

    @property
    def is_resting(self) -> bool:
        """A row that is scanned in standby is still judged, or its silence would look like a pass."""
        return self.is_in_standby and not self.judge.is_amid_plate

    @property
    def is_deciding(self) -> bool:
        return self.health.is_working and not (self.is_suppressed or self.is_resting)

    def set_standby(self, is_in_standby: bool, by: str) -> list[Event]:
        if is_in_standby == self.is_in_standby:
            return []
        self.is_in_standby, details = is_in_standby, {"by": by}
        if not is_in_standby:
            self.health.allow_pause(_WAKING_S)
            return [Event("running", self.at_s, "The machine is at work, and is monitored again.", details=details)]
        events = [Event("standby", self.at_s, f"In standby, as {by} says that the machine is off.", details=details)]
        if not self.application.works_in_rows:
            self.judge_afresh()
            events += self.annunciator.drop(self.at_s, "The machine has stopped.")
            events += self.health.note(self._doubt.cause, False, self.at_s)
            self._doubt.forget()
        return events

    def feed(self, blocks: Sequence[Block], newest_only: bool = False, now_s: float | None = None) -> Iterator[Step]:
        """Take in every block, and yield after each decision so that the caller can set pins at once.

        `now_s` is the caller's monotonic clock. Without it, time is the position in the input.
        """
        in_rows = self.application.works_in_rows
        newest: list[Window] = []
        for block in blocks:
            if block.after_gap and self.health.cause != "device_lost":
                self.health.interrupted("overruns")
                self._overruns.happened(block.end_s)
            windows = self.front_end.push(block)
            self.at_s = block.end_s
            self._flaw = windows[-1].cause if windows else self._flaw
            if self.is_in_standby and not in_rows:  # only the sensor is watched
                windows = [Window(block.end_s, None, "" if self._flaw in _AT_REST else self._flaw)]
            if newest_only and not in_rows:
                newest = windows[-1:] or newest
            else:
                yield from (self._step(window, now_s) for window in windows)
        yield from (self._step(window, now_s) for window in newest)

    def state(self) -> Payload:
        """A monitor that cannot trust its input says unknown, never normal. An alarm that stood still stands."""
        (label, confidence), annunciator = self.judge.leader(), self.annunciator
        is_sure = self.is_deciding and not self._doubt.cause
        if not self.health.is_working or self._doubt.cause:
            quiet = "unknown"
        else:
            quiet = "standby" if self.is_resting else "suppressed" if self.is_suppressed else "normal"
        return {
            "label": self.alarm_label or (label if is_sure else "unknown"),
            "confidence": confidence if is_sure and self.alarm_label in (None, label) else None,
            "alarm": "active" if self.alarm_label else quiet,
            "alarm_state": annunciator.state,
            "acknowledged_by": annunciator.acknowledged_by,
            "acknowledged_at": annunciator.acknowledged_at,
            "suppressed": self.is_suppressed,
            "standby": self.is_in_standby,
            "health": self.health.status,
            "cause": self.health.cause,
        }

    def follow_judge(self, events: Sequence[Event], at_s: float) -> list[Event]:
        """Pass the judge's events through the alarm's life cycle. Input that is in doubt clears nothing."""
        self._judging_since_s = min(self._judging_since_s, at_s)
        is_settled = not self.annunciator.is_restored or at_s - self._judging_since_s >= self.judge.settle_s
        may_clear = is_settled and not (self._doubt.newest or self._doubt.cause)
        merge_s = None if self.judge.counts_items else flicker_s(self.manifest.alarm_rule)
        return self.annunciator.follow(self.judge.alarm_labels, events, at_s, may_clear, merge_s)

    def _step(self, window: Window, now_s: float | None) -> Step:
        at_s, time_s = window.at_s, window.at_s if now_s is None else now_s
        if window.cause:
            self.health.interrupted(window.cause)
        events = (self.health.tick if window.cause else self.health.decided)(at_s, time_s)
        events += self.health.note("overruns", self._overruns.holds(at_s), at_s)
        if window.features is None:
            if self.application.works_in_rows:
                events += self.follow_judge(self.judge.note(window), at_s)
            return Step(at_s, None, events)
        scores_q15 = self._model.scores_q15(window.features)
        # A flaw that blinds or deafens leaves scores that mean nothing.
        is_paused = self.is_suppressed or self._doubt.cause not in ("", *_LOUD)
        if is_paused:
            self.judge.pause()
        found = [] if is_paused else self.judge.update(scores_q15, window)
        is_clearing = any(event.kind == "clear" for event in found)
        # A glance would hold up the pin, so one that is due waits for a step without an alarm.
        if is_clearing or (at_s - self._glanced_at_s >= 0.99 * GLANCE_S and not found):
            events += self._glance(window)
        return Step(at_s, scores_q15, events + ([] if is_paused else self.follow_judge(found, at_s)))

    def _glance(self, window: Window) -> list[Event]:
        if (glance := self.front_end.glance(window)) is None:
            return []
        self._glanced_at_s, before = window.at_s, self._doubt.cause
        self._doubt.take(glance, self.judge.leader()[0])
        if self.is_suppressed and self._doubt.newest in _LOUD:
            self._doubt.forget()
        return self.health.note(self._doubt.cause, bool(self._doubt.cause), window.at_s, ends=[before])
