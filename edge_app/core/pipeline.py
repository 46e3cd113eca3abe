"""A model with its front end, its judge and its checks of the input. It finds faults, and keeps no alarm."""

import math

# NumPy would load these on first use, which takes an alarm's step past its budget.
import numpy.fft
import numpy.ma  # noqa: F401

from edge_app.core.applications import application_of, plugin_named
from edge_app.core.baseline.situation import Situation
from edge_app.core.dial import DEFAULT_DIAL, Dial
from edge_app.core.events import Event
from edge_app.core.ewma import Q15
from edge_app.core.health import DEAF_AFTER_S, DEAFENING
from edge_app.core.inference import Int8Model
from edge_app.core.input_check import INPUT_CHECK_PERIOD_S, InputCheck
from edge_app.core.interfaces import Application, Window
from edge_app.core.presence import Activity, Circumstances
from edge_app.core.site import DEFAULT_SITE, Site
from firmware.bundle import MODEL, Bundle
from firmware.labels import is_idle
from firmware.manifest import Q15_ONE
from hw.source import Block

_LOUD = ("clipping", "unfamiliar", "masked", "faint", "no_machine")  # how what alarms are suppressed for may sound
_FLAWS = (*DEAFENING, "hum", "clipping")  # that show without knowing the machine
_CLEAN_CHECKS = 2  # before an alarm may clear: one may fall between two words


class Pipeline:
    """Turns input into scores and the faults found. A monitor swaps its pipeline whole when its model changes."""

    def __init__(self, bundle: Bundle, site: Site = DEFAULT_SITE, threads: int = 1) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.site = site
        self.threads = threads
        self.application = _with_hop(application_of(bundle), site.hop_ms or 0)
        self.plugin = plugin_named(bundle.manifest.application)
        self._model = Int8Model(bundle.members[MODEL], bundle.name, threads)
        self._dial = site.dial
        self.reset()

    def reset(self) -> None:
        """Forget all input."""
        self.front_end = self.application.front_end(self.site)
        self.flaw = ""  # why the newest window had nothing to judge
        self.activity: Activity = "unknown"
        self._input_check = InputCheck(self.manifest)
        self._checked_at_s = -math.inf
        self._decided_at_s = math.inf
        self._clean_checks = _CLEAN_CHECKS
        self._checked_cause = ""  # of the newest input check, whatever may excuse it
        self._make_judge()
        self._presence = self.application.presence(self.manifest, self.front_end)
        self._judging_since_s = math.inf

    def judge_afresh(self) -> None:
        """Forget what was found, and how loud it was. The time that a normal label has had still counts."""
        if self.judge.counts_items:
            self._make_judge()
        self._presence = self.application.presence(self.manifest, self.front_end)
        self.confirm_afresh()

    def tune(self, dial: Dial) -> None:
        """`rule` is then the bundle's, as this dial changes it."""
        self._dial = dial if self.judge.is_tunable else DEFAULT_DIAL
        self.rule = self._dial.applied_to(self.manifest.alarm_rule, self.application.dial_limits)
        self.judge.tune(self.rule)

    def confirm_afresh(self) -> None:
        """After a time in which the scores meant little."""
        self.judge.restart()
        self._judging_since_s = math.inf

    @property
    def input_problem(self) -> str:
        """Why the input cannot be trusted, once that has lasted."""
        return self._input_check.cause

    @property
    def fault_levels_db(self) -> list[float]:
        return self._presence.fault_levels_db

    @property
    def is_deaf(self) -> bool:
        """Whether the newest input check found no sign of a working sensor, so that the scores mean nothing."""
        return self._input_check.newest in DEAFENING

    def is_normal(self, at_s: float) -> bool:
        """Whether the input is recognized as normal work or as rest. Finding no fault is not enough."""
        is_clean = self._clean_checks >= _CLEAN_CHECKS and not (self.input_problem or self._presence.is_changing)
        return self.judge.is_quiet and self.is_settled(at_s) and is_clean

    def is_settled(self, at_s: float) -> bool:
        """Whether it has judged for long enough to have found a fault that is there."""
        return at_s - self._judging_since_s >= self.judge.settle_s or self._judging_since_s == -math.inf

    def situation(self) -> Situation:
        """What it makes of the newest input, for the baseline."""
        manifest = self.manifest
        label = self.judge.likeliest
        is_suspect = not self.judge.is_quiet or label not in manifest.normal
        smoothed = self.judge.smoothed_score_q15()
        is_at_rest = self.activity == "at_rest"
        is_always_at_work = self.application.is_always_at_work
        return Situation(
            flaw=self.flaw or (self._checked_cause if self._checked_cause in _FLAWS else ""),
            has_fault=bool(self.judge.found),
            is_suspect=is_suspect,
            fault_score=smoothed[1] / Q15_ONE if smoothed else 0.0,
            leading_fault=smoothed[0] if smoothed else None,
            is_passing=label in manifest.normal_for_s,
            is_plain_work=self.activity == "working" and not (is_suspect or self._checked_cause),
            rest=("idle" if is_idle(label) else "gone") if is_at_rest else "",
            must_work=is_always_at_work and not any(map(is_idle, manifest.normal)),
            never_heals=is_always_at_work,
        )

    def push(self, block: Block) -> list[Window]:
        windows = self.front_end.push(block)
        if windows:
            self.flaw = windows[-1].cause
        return windows

    def decide(self, window: Window, circumstances: Circumstances) -> tuple[Q15 | None, list[Event]]:
        """The model's scores, if the window has features, and the judge's events."""
        if window.at_s - self._decided_at_s > DEAF_AFTER_S and not self.judge.counts_items:
            self.confirm_afresh()  # scores from before a gap say nothing about the input after it
        self._decided_at_s = window.at_s
        found_before = self.judge.found
        was_quiet = self.judge.is_quiet
        if window.features is None:
            scores_q15 = None
            events = self.judge.note(window)
        else:
            scores_q15 = self._model.scores_q15(window.features)
            events = self.judge.update(scores_q15, window)
        # A judge that has seen a fault knows when that has ended, however new it is.
        self._judging_since_s = -math.inf if self.judge.found else min(self._judging_since_s, window.at_s)
        # An input check would hold up the pin, so one that is due waits for a step that raises nothing.
        is_rising = bool(self.judge.found) and (bool(events) or self.judge.found != found_before)
        is_due = window.at_s - self._checked_at_s >= 0.99 * INPUT_CHECK_PERIOD_S and not is_rising
        is_ending = circumstances.alarm_label is not None and self.judge.is_quiet and not was_quiet
        if scores_q15 is not None and (is_due or is_ending):
            self._check_input(window, circumstances)
        return scores_q15, events

    def fault_score_q15(self, output_q15: Q15) -> tuple[str, int, bool]:
        """After a decision: the leading fault, the score that the alarm rule was given, and whether it is smoothed."""
        smoothed = self.judge.smoothed_score_q15()
        if smoothed:
            fault, total_q15 = smoothed
        else:
            faults = self.manifest.faults
            faults_q15 = self.judge.label_scores_q15(output_q15)[[self.manifest.labels.index(each) for each in faults]]
            fault = faults[faults_q15.argmax()]
            total_q15 = int(faults_q15.sum())
        return fault, min(Q15_ONE, total_q15), smoothed is not None  # rounding can take a sum of int8 scores past 1

    def assume_input_problem(self, cause: str) -> None:
        """Take this problem as confirmed. An empty cause forgets all earlier ones."""
        self._input_check.assume(cause)

    def _make_judge(self) -> None:
        self.judge = self.application.judge(self.manifest, self.site)
        self.tune(self._dial)

    def _check_input(self, window: Window, circumstances: Circumstances) -> None:
        input_stats = self.front_end.input_stats(window)
        if input_stats is None:
            return
        self._checked_at_s = window.at_s
        label = self.judge.likeliest
        verdict = self._input_check.verdict(input_stats, label)
        self.activity, cause = self._presence.take(input_stats, label, verdict, circumstances)
        self._checked_cause = cause
        if cause == "unfamiliar" and circumstances.is_like_baseline:
            cause = ""
        self._clean_checks = 0 if cause else self._clean_checks + 1
        is_excused = circumstances.is_suppressed and cause in _LOUD
        is_excused |= circumstances.is_in_standby and cause != "looped"
        is_excused |= circumstances.has_confirmed_baseline and cause == "unfamiliar"
        is_excused |= cause == "clipping" and label in self.manifest.normal_for_s  # which has its own limit
        is_excused |= circumstances.is_near_baseline and cause == "masked"
        self._input_check.take("" if is_excused else cause)


def _with_hop(application: Application, hop_ms: float) -> Application:
    """Made coarser until its hop is this long, or as long as it can be."""
    while 1000 * application.hop_s < 0.99 * hop_ms:
        coarser = application.coarser()
        if coarser is None:
            break
        application = coarser
    return application
