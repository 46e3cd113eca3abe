"""When a setting of the dial would have raised alarms, from kept scores.

This is the rule of `Trigger` and `Annunciator` for whole runs of decisions, since a day has up to 17 million.
"""

import numpy as np
from numpy.typing import NDArray

from edge_app.core.dial import SENSITIVITIES, Dial
from edge_app.core.score_levels import BREAK, Scale
from edge_app.core.trigger import hops_in, respaced, same_alarm_for_s

Times = NDArray[np.float64]
CONFIRM_SLACK_S = 1e-4  # frames' times are rounded


def item_alarm_times_s(items: np.ndarray, scale: Scale, dial: Dial) -> Times:
    sure_s = items["sure_s"][:, SENSITIVITIES.index(dial.sensitivity)]
    times_s: Times = items["at_s"][sure_s >= scale.rule_for(dial).confirm_ms / 1000 - CONFIRM_SLACK_S]
    return times_s


def onset_times_s(runs: np.ndarray, scale: Scale, dial: Dial) -> Times:
    """A fault that flickers, or changes its name, is one alarm."""
    rule = scale.rule_for(dial)
    thresholds_q15 = scale.thresholds_q15()
    is_quiet = runs["level"] <= thresholds_q15.index(rule.off_q15)
    is_sure = runs["level"] > thresholds_q15.index(rule.on_q15)
    decisions = runs["decisions"].astype(np.int64)
    hold_hops = hops_in(respaced(rule, scale.fitted_hop_s, scale.hop_s).hold_ms, scale.hop_s)
    rises, rise_decisions = _passings(decisions * is_sure, is_quiet, hops_in(rule.confirm_ms, scale.hop_s))
    if not len(rises):
        return np.zeros(0)
    # A break ends a fault at once.
    quiet_decisions = np.where(runs["level"] == BREAK, hold_hops + 1, decisions * is_quiet)
    falls, fall_decisions = _passings(quiet_decisions, ~is_quiet, hold_hops)

    # The runs lie end to end on a time line of their own, since the wall clock may have jumped.
    lasted_s = runs["lasted_s"].astype(np.float64)
    starts_s = np.cumsum(lasted_s) - lasted_s
    step_s = np.where(decisions > 0, lasted_s / np.maximum(decisions, 1), 0.0)
    into_run_s = rise_decisions * step_s[rises]
    last_heard_s = np.append(starts_s[falls] + (fall_decisions - 1) * step_s[falls], np.inf)
    earlier_heard_s = np.append(-np.inf, last_heard_s[np.searchsorted(falls, rises[:-1])])
    is_onset = starts_s[rises] + into_run_s >= earlier_heard_s + same_alarm_for_s(rule)
    times_s: Times = (runs["at_s"][rises] + into_run_s)[is_onset]
    return times_s


def _passings(
    counts: NDArray[np.int64], is_reset: NDArray[np.bool_], limit: int
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The runs in which the count since the last reset passes the limit, and at which of its decisions, from 1."""
    totals = np.cumsum(counts)
    since_reset = totals - np.maximum.accumulate(np.where(is_reset, totals, 0))
    before = since_reset - counts
    indices = np.flatnonzero((since_reset > limit) & (before <= limit))
    return indices, limit + 1 - before[indices]
