"""Near misses, and what a long replay keeps for its report."""

from pathlib import Path

import numpy as np

from edge_app.core.events import Event
from edge_app.offline.replay import Decision, ReplayStep
from edge_app.offline.replay_log import ReplayLog
from edge_app.offline.thinning import Point, Stretches, ThinnedCurve
from edgewarden.report.page import render_report
from firmware.manifest import Q15_ONE, AlarmRule

FILE = Path("shift.wav")
RULE = AlarmRule(alpha_q15=1, on_q15=round(0.8 * Q15_ONE), off_q15=round(0.3 * Q15_ONE), hold_ms=0)


def step(at_s, score, standing=(), events=(), is_smoothed=True, fault="bad"):
    return ReplayStep("m", at_s, Decision(np.zeros(2, np.int32), score, fault, is_smoothed), list(events), standing)


def log_of(steps, duration_s):
    log = ReplayLog({"m": RULE}, {})
    log.begin(FILE)
    for each in steps:
        log.add(each, FILE)
    log.end(duration_s)
    return log


def near_misses(steps):
    return [(found.peak_at_s, found.peak) for _, found in log_of(steps, 100).closest_near_misses]


def test_a_wavering_rise_is_one_near_miss_and_the_closest_comes_first():
    scores = {1.0: 0.5, 1.1: 0.1, 1.2: 0.6, 1.3: 0.1, 5.0: 0.39, 9.0: 0.9}
    assert near_misses(step(at_s, score) for at_s, score in scores.items()) == [(9.0, 0.9), (1.2, 0.6)]


def test_the_rise_and_fall_of_an_alarm_is_no_near_miss():
    steps = [step(1.0, 0.5), step(1.1, 0.9, ["bad"]), step(1.2, 0.1), step(1.3, 0.5), step(5, 0)]
    assert near_misses(steps) == []


def test_an_item_that_passes_narrowly_is_a_near_miss_even_beside_a_defect():
    results = [Event("result", 1, f"item {number}") for number in (1, 2, 3)]
    steps = [
        step(1, 0.9, is_smoothed=False),
        step(1, 0.7, is_smoothed=False),
        step(1, 0.1, ["bad"], results, is_smoothed=False),
    ]
    assert [found.note for _, found in log_of(steps, 2).closest_near_misses] == ["item 2"]


def test_thinning_keeps_a_peak_and_a_dip_of_one_decision():
    curve = ThinnedCurve(most_points=100)
    for count in range(50_000):
        curve.extend(count / 200, {1234: 0.97, 43_210: 0.0}.get(count, 0.2))
    points = curve.points()
    assert len(points) <= 100
    assert {Point(1234 / 200, 0.97, 0), Point(43_210 / 200, 0.0, 0)} <= set(points)
    assert points == sorted(points)


def test_joined_stretches_still_cover_each_one_and_keep_the_total():
    stretches = Stretches(most=10)
    starts_s = [count**1.5 for count in range(300)]
    for start_s in starts_s:
        stretches.add(start_s, start_s + 0.25)
    assert len(stretches.spans_s) <= 10
    assert all(any(first <= start_s < last for first, last in stretches.spans_s) for start_s in starts_s)
    assert round(stretches.total_s, 6) == 75


def test_the_page_of_a_restless_day_is_small_and_counts_everything():
    label = "<b>bad</b>"

    def steps():
        for at_s in range(0, 86_400, 8):
            yield step(at_s, 0.9, [label], [Event("alarm", at_s, "Go and look.", label)])
            yield step(at_s + 2, 0.1, events=[Event("health", at_s + 2, "Loud.", status="degraded", cause="clipping")])
            yield step(at_s + 4, 0.6, fault=label)
            yield step(at_s + 6, 0.1, events=[Event("health", at_s + 6, "Fine.", status="ok")])

    page = render_report(log_of(steps(), 86_400), ["model.ewb"], FILE.name).decode()
    assert len(page) < 1_000_000
    assert "10,800 alarms" in page
    assert "10,800 near misses" in page
    assert "degraded (clipping) for 12 h 0 min" in page
    assert label not in page


def test_a_drift_is_in_the_summary_and_has_a_bar():
    log = log_of([step(50, 0.1, events=[Event("drift", 50, "Plan an inspection.")])], 100)
    page = render_report(log, [], FILE.name).decode()
    assert "A drift from the baseline was reported 1 time." in page
    assert 'title="drift"' in page
