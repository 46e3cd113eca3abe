"""Health checks that need no model."""

import cv2
import numpy as np

from edge_app.apps.vision.input_stats import input_stats_of
from edge_app.core.health import Health, Recurrence


def test_a_recurrence_needs_several_times_close_together():
    lateness = Recurrence(times=3, within_s=1, over_after_s=5)
    held = []
    for now_s in (0, 2, 4, 4.4, 4.8):
        lateness.happened(now_s)
        held.append(lateness.holds(now_s))
    assert [*held, lateness.holds(9.7), lateness.holds(9.9)] == [False, False, False, False, True, True, False]


def test_a_lens_that_shows_only_a_glow_is_covered():
    rng = np.random.default_rng(0)
    glow = np.linspace(40, 120, 240)[:, None] + rng.normal(0, 2, (240, 320))
    stones = cv2.resize(rng.uniform(20, 40, (24, 32)), (320, 240))
    assert [input_stats_of(picture.astype(np.uint8)).flaw for picture in (glow, stones)] == ["covered", ""]


def test_health_is_not_ok_before_a_decision():
    health = Health()
    assert health.tick(0, 100.0) == []
    assert health.status == "check"
    (event,) = health.tick(0, 101.0)
    assert (event.status, event.cause) == ("failure", "no_samples")


def test_a_loose_contact_is_one_failure_and_one_recovery():
    health = Health()
    events = []
    health.decided(0, 0)
    health.interrupted("silence")
    events += health.tick(1, 1)
    for second in range(2, 6):
        events += health.decided(second, second)
        health.interrupted("silence")
    for now_s in (6, 6.5, 7, 7.5):
        events += health.decided(now_s, now_s)
    assert [(event.at_s, event.status) for event in events] == [(1, "failure"), (7, "ok")]


def test_a_failure_takes_a_new_cause_without_flooding():
    health = Health()
    events = []
    health.fail("device_lost", 0)
    for tenth in range(1000, 1300):
        health.interrupted("silence" if tenth % 7 else "overruns")
        events += health.tick(0, tenth / 10)
    assert 1 <= len(events) <= 3
    assert health.cause != "device_lost"
