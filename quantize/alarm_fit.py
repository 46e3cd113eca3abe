"""Fits the alarm rule to the int8 model's scores on validation streams, with the device's own EWMA and alarm."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edge_app.alarm import Alarm
from edge_app.ewma import Q15, Ewma
from firmware.manifest import Q15_ONE, AlarmRule
from quantize.gate import MIN_INFORMEDNESS, alarm_shares
from training.streams import Span, Tally, note_change

_TIME_CONSTANTS_HOPS = (1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 25, 40, 65, 100)
_ON_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_HOLD_S = 0.3
_CLEAR_BUDGET_S = 0.75  # of the second allowed; the model itself takes the rest to notice
# A rule that only just escapes the validation streams would not escape a month of work, so the
# smoothed score must also stay clear of the threshold by this factor.
_HEADROOM = 0.8


@dataclass(frozen=True)
class Trace:
    """A stream's decisions, before smoothing."""

    times_s: Sequence[float]
    fault_scores_q15: Q15  # (decisions, faults)
    spans: Sequence[Span]


def fit_rule(traces: Sequence[Trace], normal: Sequence[str], hop_s: float) -> tuple[AlarmRule, Tally]:
    """The quickest rule that raises no false alarm. Failing that, the useful rule that raises the fewest."""
    ranked = []
    for hops in _TIME_CONSTANTS_HOPS:
        alpha_q15 = round(Q15_ONE * (1 - math.exp(-1 / hops)))
        smoothed = [_smooth(trace, alpha_q15) for trace in traces]
        for rule in _rules(alpha_q15, hops * hop_s):
            tally = _try_rule(rule, traces, smoothed, normal, hop_s)
            jumpy = rule.model_copy(update={"on_q15": max(rule.off_q15 + 1, round(rule.on_q15 * _HEADROOM))})
            near_misses = _try_rule(jumpy, traces, smoothed, normal, hop_s).false_alarms
            caught, alarmed = alarm_shares(tally)
            useless = caught - alarmed < MIN_INFORMEDNESS
            rank = (
                useless,
                tally.false_alarms,
                tally.missed.total(),
                near_misses,
                tally.reaction_ms(95) or math.inf,
            )
            ranked.append((rank, rule, tally))
    return min(ranked, key=lambda entry: entry[0])[1:]


def _rules(alpha_q15: int, time_constant_s: float) -> Iterator[AlarmRule]:
    for on in _ON_THRESHOLDS:
        # Slow smoothing needs a higher off-threshold and a shorter hold to clear in time.
        off = max(on / 2, math.exp(-_CLEAR_BUDGET_S / time_constant_s))
        hold_s = min(_HOLD_S, max(0.0, _CLEAR_BUDGET_S + time_constant_s * math.log(off)))
        if off < on * _HEADROOM:
            yield AlarmRule(
                alpha_q15=alpha_q15,
                on_q15=round(on * Q15_ONE),
                off_q15=round(off * Q15_ONE),
                hold_ms=round(1000 * hold_s),
            )


def _smooth(trace: Trace, alpha_q15: int) -> list[list[int]]:
    ewma = Ewma(alpha_q15, trace.fault_scores_q15.shape[1])
    return [ewma.update(scores).tolist() for scores in trace.fault_scores_q15]


def _try_rule(
    rule: AlarmRule,
    traces: Sequence[Trace],
    smoothed: Sequence[list[list[int]]],
    normal: Sequence[str],
    hop_s: float,
) -> Tally:
    tally = Tally()
    for trace, scores in zip(traces, smoothed, strict=True):
        alarm = Alarm(rule, hop_s)
        changes_s: list[float] = []
        for at_s, fault_scores in zip(trace.times_s, scores, strict=True):
            alarm.update(fault_scores)
            note_change(changes_s, alarm.fault is not None, at_s)
        tally.add(trace.spans, normal, changes_s)
    return tally
