"""Health checks that need no model."""

import cv2
import numpy as np

from edge_app.apps.vision.input_stats import input_stats_of
from edge_app.core.health import Recurrence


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
