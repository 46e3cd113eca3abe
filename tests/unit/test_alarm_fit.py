"""Fitting the alarm rule, and scoring its alarms, on made-up scores."""

import numpy as np
import pytest

from quantize import gate
from quantize.alarm_fit import fit_rule
from training.alarm_scoring import AlarmTally, Span, false_alarm_bound_per_day
from training.recipe import AlarmTiming
from training.traces import Trace

HOP_S = 0.005
USUAL_TIMING = AlarmTiming(0.03, 0.25)


def fitted(glitch_hops, normal_score=0, fault_score=32767, timing=USUAL_TIMING, rooms=()):
    """Four seconds of normal work with one glitch in it, then a second of a fault, twice over."""
    scores = np.array(([normal_score] * 800 + [fault_score] * 200) * 2, np.int32)
    scores[400 : 400 + glitch_hops] = 32767
    spans = [Span(0, 4, "good"), Span(4, 5, "bad"), Span(5, 9, "good"), Span(9, 10, "bad")]
    return fit_rule(
        [Trace((HOP_S * np.arange(1, 2001)).tolist(), scores[:, None], spans)], ["good"], HOP_S, timing, rooms
    )


def test_clean_scores_trip_at_once_and_glitchy_ones_wait():
    reactions_ms = []
    for glitch_hops in (0, 3, 20):
        tally = fitted(glitch_hops).tally
        assert (tally.false_alarms, tally.missed.total()) == (0, 0)
        reactions_ms.append(tally.reaction_ms(100))
    assert reactions_ms[0] <= 15 < reactions_ms[1] <= 40 < 100 < reactions_ms[2]


def hundred_faults(noisy_scores):
    """A quarter of them score 0.99 and the others 0.7. One stretch of normal work has `noisy_scores` in it."""
    scores = []
    spans = []
    for index in range(100):
        scores += [0] * 400 + [32500 if index % 4 == 0 else 23000] * 100
        spans += [Span(2.5 * index, 2.5 * index + 2, "good"), Span(2.5 * index + 2, 2.5 * index + 2.5, "bad")]
    scores[10 : 10 + len(noisy_scores)] = noisy_scores
    return Trace((HOP_S * np.arange(1, len(scores) + 1)).tolist(), np.array(scores, np.int32)[:, None], spans)


def test_one_noisy_stretch_does_not_deafen_the_rule():
    tally = fit_rule([hundred_faults([26000] * 250)], ["good"], HOP_S, USUAL_TIMING).tally
    assert (tally.false_alarms, tally.missed.total()) == (1, 0)


def test_the_rule_passes_over_rooms_as_far_as_its_budget_allows():
    def room(hops):
        scores = np.array([0] * 50 + [32767] * hops + [0] * 50, np.int32)
        return Trace((HOP_S * np.arange(1, len(scores) + 1)).tolist(), scores[:, None], [Span(0, 2, "good")])

    fit = fitted(0, rooms=[room(4), room(200)])
    assert (fit.alarmed_rooms, fit.tally.false_alarms) == (1, 0)
    assert fitted(0).tally.reaction_ms(95) < fit.tally.reaction_ms(95) <= 30


def test_a_user_may_buy_speed_with_false_alarms_and_is_told_the_price():
    careful, hasty = (fitted(20, timing=AlarmTiming(0.015, 0.25, is_user_budget=asked)) for asked in (False, True))
    assert (careful.tally.false_alarms, hasty.tally.false_alarms) == (0, 1)
    assert hasty.tally.reaction_ms(95) <= 15
    assert (careful.quicker[-1].reaction_ms, careful.quicker[-1].false_alarms) == (10, 1)


@pytest.mark.parametrize("score", [0, 32767])
def test_no_rule_makes_constant_scores_useful(score):
    with pytest.raises(gate.GateError, match="of no use"):
        gate.check_alarm_is_useful(fitted(0, score, score)[1])


@pytest.mark.parametrize(
    ("changes_s", "false_alarms", "missed", "reactions_s"),
    [
        ([], 0, 1, []),
        ([5.02, 6.5], 0, 0, [0.02]),
        ([5.02, 7.5], 1, 0, [0.02]),  # outstays its fault
        ([1, 2, 5.1, 6.1, 6.5, 6.6], 2, 0, [0.1]),
        ([4], 1, 0, []),  # stands throughout, which is no reaction
    ],
)
def test_alarms_are_scored_against_the_truth(changes_s, false_alarms, missed, reactions_s):
    tally = AlarmTally()
    tally.add([Span(0, 5, "good"), Span(5, 6, "bad"), Span(6, 9, "good")], ["good"], changes_s)
    assert (tally.false_alarms, tally.missed["bad"], tally.normal_s) == (false_alarms, missed, 8)
    assert tally.reactions_s == pytest.approx(reactions_s)


@pytest.mark.parametrize(("clears_at_s", "false_alarms"), [(10.5, 0), (11.5, 1)])
def test_an_alarm_may_stand_through_a_label_that_clears_nothing(clears_at_s, false_alarms):
    spans = [Span(0, 5, "good"), Span(5, 6, "bad"), Span(6, 10, "blowing"), Span(10, 13, "good")]
    tally = AlarmTally()
    tally.add(spans, ["good", "blowing"], [5.1, clears_at_s], brief=["blowing"])
    assert tally.false_alarms == false_alarms


def test_no_false_alarm_in_an_hour_still_allows_seventy_a_day():
    assert false_alarm_bound_per_day(0, 1.0) == 71.9
    assert AlarmTally(normal_s=36_000).figures(distinct_normal_s=3600)["false_alarms_per_day_at_most"] == 71.9
