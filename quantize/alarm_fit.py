"""Fits the alarm rule to the int8 model's scores on validation streams."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from firmware.manifest import Q15_ONE, AlarmRule
from quantize.gate import MIN_INFORMEDNESS, alarm_shares
from training.alarm_scoring import CLEAR_WITHIN_S, AlarmTally
from training.recipe import AlarmTiming
from training.subsampling import thinned
from training.traces import Smoothed, Trace, smooth, try_rule

_TIME_CONSTANTS_HOPS = (1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 25, 40, 65, 100)
_BRIEF_TIME_CONSTANTS_HOPS = (0.5, 0.75, 1)  # only where a confirmation time keeps single decisions from alarming
_ON_THRESHOLDS = (0.5, 0.54, 0.58, 0.62, 0.66, 0.7, 0.74, 0.78, 0.82, 0.86, 0.9, 0.95)
_HOLD_S = 0.3
_QUICKER_SHOWN = 4
# A rule that only just escapes a few minutes of validation would not escape a month of work. So it should
# leave this much room between its on-threshold and the highest score of normal input.
_AMPLE_HEADROOM = 0.6
_LEAST_HEADROOM = 0.05
# A machine works far longer than it fails, so a false alarm in validation stands for many. Yet it has a price.
_MISSES_PER_FALSE_ALARM = 3


class _Rank(NamedTuple):
    """How good a rule is. Lower is better, and earlier fields count first."""

    useless: bool
    misses_most: bool
    cost: int  # in misses
    false_alarms: int
    too_slow: bool
    alarmed_rooms: int  # they are invented, some to be like a fault, so they must not make the rule slow or miss faults
    headroom_lacking: float
    reaction_ms: float

    @property
    def is_flawless(self) -> bool:
        return not (self.useless or self.misses_most or self.cost or self.false_alarms or self.too_slow)


class _Candidate(NamedTuple):
    rank: _Rank
    rule: AlarmRule
    tally: AlarmTally


class QuickerRule(NamedTuple):
    """A rule that reacts sooner than the chosen one, and how it did on the recorded scores."""

    rule: AlarmRule
    reaction_ms: float
    false_alarms: int


class Fit(NamedTuple):
    """The chosen rule, and how it did on the recorded scores."""

    rule: AlarmRule
    tally: AlarmTally
    quicker: list[QuickerRule]
    alarmed_rooms: int


def fit_rule(
    traces: Sequence[Trace], normal: Sequence[str], hop_s: float, timing: AlarmTiming, rooms: Sequence[Trace] = ()
) -> Fit:
    """The quickest rule that makes no mistake and has ample headroom, or as much as the budget leaves.

    If every useful rule makes mistakes, the one whose misses and false alarms cost least. `rooms` hold no machine.
    """
    candidates: list[_Candidate] = []
    confirm_hops = round(timing.confirm_s / hop_s)
    time_constants_hops: Sequence[float] = _TIME_CONSTANTS_HOPS
    if confirm_hops:
        time_constants_hops = (*_BRIEF_TIME_CONSTANTS_HOPS, *_TIME_CONSTANTS_HOPS)
    for hops in time_constants_hops:
        alpha_q15 = round(Q15_ONE * (1 - math.exp(-1 / hops)))
        smoothed = [smooth(trace, alpha_q15) for trace in traces]
        smoothed_rooms = [smooth(trace, alpha_q15) for trace in rooms]
        peak_q15 = max(
            _normal_peak_q15(trace, scores, normal, confirm_hops)
            for trace, scores in zip(traces, smoothed, strict=True)
        )
        for rule in _rules(alpha_q15, hops * hop_s, timing):
            tally = try_rule(rule, traces, smoothed, normal, hop_s)
            alarmed_rooms = try_rule(rule, rooms, smoothed_rooms, normal, hop_s).alarmed_spans
            headroom = (rule.on_q15 - peak_q15) / Q15_ONE
            candidates.append(_Candidate(_rank(tally, alarmed_rooms, headroom, timing), rule, tally))
        if _best(candidates).rank.is_flawless and hops * hop_s > timing.reaction_budget_s:
            break  # slower smoothing cannot meet the budget
    best = _best(candidates)
    missed = best.tally.missed.total()
    as_sensitive = [each for each in candidates if not each.rank.useless and each.tally.missed.total() <= missed]
    in_time = [each for each in as_sensitive if not each.rank.too_slow]
    if timing.is_user_budget and in_time:
        best = _best(in_time)
    quicker = _quicker(best.rank, as_sensitive)
    return Fit(best.rule, best.tally, quicker, best.rank.alarmed_rooms)


def _best(candidates: Sequence[_Candidate]) -> _Candidate:
    return min(candidates, key=lambda candidate: candidate.rank)


def _quicker(best: _Rank, others: Sequence[_Candidate]) -> list[QuickerRule]:
    """The Pareto front of the rules that are quicker than the best, from the slowest on."""
    rules = [QuickerRule(each.rule, each.rank.reaction_ms, each.rank.false_alarms) for each in others]
    front: list[QuickerRule] = []
    for each in sorted(rules, key=lambda each: (each.reaction_ms, each.false_alarms)):
        if each.reaction_ms < best.reaction_ms and (not front or each.false_alarms < front[-1].false_alarms):
            front.append(each)
    return thinned(front[::-1], _QUICKER_SHOWN)


def _rank(tally: AlarmTally, alarmed_rooms: int, headroom: float, timing: AlarmTiming) -> _Rank:
    caught, alarmed = alarm_shares(tally)
    reaction_ms = tally.reaction_ms(95) or math.inf
    too_slow = reaction_ms > round(1000 * timing.reaction_budget_s, 6)
    wanted_headroom = _LEAST_HEADROOM if too_slow else _AMPLE_HEADROOM
    missed = tally.missed.total()
    return _Rank(
        useless=caught - alarmed < MIN_INFORMEDNESS,
        misses_most=2 * missed > tally.faults.total(),
        cost=missed + _MISSES_PER_FALSE_ALARM * tally.alarmed_spans,
        false_alarms=tally.false_alarms,
        too_slow=too_slow,
        alarmed_rooms=alarmed_rooms,
        headroom_lacking=max(0.0, wanted_headroom - headroom),
        reaction_ms=reaction_ms,
    )


def _rules(alpha_q15: int, time_constant_s: float, timing: AlarmTiming) -> Iterator[AlarmRule]:
    clear_budget_s = CLEAR_WITHIN_S - timing.notice_s
    for on in _ON_THRESHOLDS:
        # Slow smoothing needs a higher off-threshold and a shorter hold to clear in time.
        off = max(on / 2, math.exp(-clear_budget_s / time_constant_s))
        hold_s = min(_HOLD_S, max(0.0, clear_budget_s + time_constant_s * math.log(off)))
        if off < 0.8 * on:
            yield AlarmRule(
                alpha_q15=alpha_q15,
                on_q15=round(on * Q15_ONE),
                off_q15=round(off * Q15_ONE),
                hold_ms=round(1000 * hold_s),
                confirm_ms=round(1000 * timing.confirm_s),
            )


def _normal_peak_q15(trace: Trace, smoothed: Smoothed, normal: Sequence[str], confirm_hops: int) -> int:
    """The highest score that normal input kept up for the confirmation time."""
    times_s = np.array(trace.times_s)
    totals = np.array([sum(scores) for scores in smoothed], int)
    for span in trace.spans:
        if span.label not in normal:
            totals[(times_s > span.start_s) & (times_s < span.end_s + CLEAR_WITHIN_S)] = 0
    return int(minimum_filter1d(totals, confirm_hops + 1, mode="constant").max(initial=0))
