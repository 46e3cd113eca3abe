"""Choosing the number of threads, and rescaling the alarm rule for a longer hop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.ewma import Ewma
from edge_app.core.trigger import respaced
from edge_app.offline import autotune
from firmware.manifest import Q15_ONE, AlarmRule


@pytest.mark.parametrize(
    ("steps_ms", "spare_cores", "threads"),
    [
        ((60, 32, 23, 20), 3, 3),
        ((60, 32, 31, 20), 7, 2),
        ((12, 7, 5), 3, 2),
        ((1, 0.5), 3, 1),
        ((60, 32), 1, 1),
    ],
)
def test_threads_are_added_while_they_help_and_are_needed(monkeypatch, steps_ms, spare_cores, threads):
    monkeypatch.setattr(autotune, "step_s", lambda _, count: steps_ms[count - 1] / 1000)
    monkeypatch.setattr(autotune, "spare_cores", lambda: spare_cores)
    assert autotune.best_threads(None) == threads


@given(st.floats(0.01, 0.48), st.floats(0.5, 0.95), st.sampled_from([2, 4, 8]))
def test_no_single_decision_alarms_at_a_longer_hop_and_it_is_no_slower_in_decisions(alpha, on, hops):
    fitted = AlarmRule(alpha_q15=round(alpha * Q15_ONE), on_q15=round(on * Q15_ONE), off_q15=1, hold_ms=300)
    rule = respaced(fitted, 0.005, 0.005 * hops)
    assert Ewma(rule.alpha_q15, 1).update(np.array([Q15_ONE - 1]))[0] < rule.on_q15
    assert rule.alpha_q15 >= fitted.alpha_q15
    assert respaced(fitted, 0.005, 0.005) == fitted
