"""The smoothing of scores, in fixed point."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.ewma import Ewma

alphas = st.integers(64, 32768)
scores = st.integers(0, 32767)


@given(alphas, st.lists(scores, min_size=1, max_size=300))
def test_follows_the_real_valued_average(alpha_q15, series):
    ewma = Ewma(alpha_q15, 1)
    real = 0.0
    alpha = alpha_q15 / 32768
    for score in series:
        real += alpha * (score - real)
        # Each step rounds by less than one, and earlier errors fade by 1 - alpha.
        assert abs(ewma.update(np.array([score], np.int32))[0] - real) < 1 / alpha


@given(alphas, scores, scores)
def test_reaches_a_constant_exactly_and_never_overshoots(alpha_q15, start, target):
    ewma = Ewma(alpha_q15, 1)
    ewma.state[0] = start
    for _ in range(12 * 32768 // alpha_q15 + 8):
        assert min(start, target) <= ewma.update(np.array([target], np.int32))[0] <= max(start, target)
    assert ewma.state[0] == target


def test_the_widest_swing_stays_in_int32():
    ewma = Ewma(32768, 2)
    for pair in ([32767, 0], [0, 32767]):
        assert ewma.update(np.array(pair, np.int32)).tolist() == pair
    assert ewma.state.dtype == np.int32
