"""When a setting of the dial would have raised alarms, from kept scores.

This is the rule of `Trigger` and `Annunciator` for whole runs of decisions, since a day has up to 17 million.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.core.dial import Dial
from edge_app.core.score_levels import BREAK, Scale
from edge_app.core.trigger import hops_in, relabel_hops, respaced, same_alarm_for_s

Times = NDArray[np.float64]
CONFIRM_SLACK_S = 1e-4  # frames' times are rounded


class _Moments(NamedTuple):
    """Some decisions, each as its run's index and its place in that run, from 1."""

    runs: NDArray[np.intp]
    places: NDArray[np.int64]

    def only(self, is_kept: NDArray[np.bool_]) -> "_Moments":
        return _Moments(self.runs[is_kept], self.places[is_kept])


def item_alarm_times_s(items: np.ndarray, scale: Scale, dial: Dial) -> Times:
    confirm_s = scale.rule_for(dial).confirm_ms / 1000
    is_alarm = (items["sensitivity"] == dial.sensitivity) & (items["sure_s"] >= confirm_s - CONFIRM_SLACK_S)
    times_s: Times = items["at_s"][is_alarm] + confirm_s
    return times_s


def condition_alarm_times_s(runs: np.ndarray, scale: Scale, dial: Dial) -> Times:
    """Each fault is announced once from one onset to the next, however it flickers."""
    rule = scale.rule_for(dial)
    thresholds_q15 = scale.thresholds_q15()
    is_quiet = runs["level"] <= thresholds_q15.index(rule.off_q15)
    is_sure = runs["level"] > thresholds_q15.index(rule.on_q15)
    decisions = runs["decisions"].astype(np.int64)
    rises = _passings(decisions * is_sure, is_quiet, hops_in(rule.confirm_ms, scale.hop_s))
    if not len(rises.runs):
        return np.zeros(0)
    hold_hops = hops_in(respaced(rule, scale.fitted_hop_s, scale.hop_s).hold_ms, scale.hop_s)
    quiet_decisions = np.where(runs["level"] == BREAK, hold_hops + 1, decisions * is_quiet)  # a break ends any fault
    falls = _passings(quiet_decisions, ~is_quiet, hold_hops)
    # Only the first confirmation before each fall is a rise.
    rises = rises.only(np.diff(np.searchsorted(falls.runs, rises.runs), prepend=-1) > 0)
    fall_of_rise = np.searchsorted(falls.runs, rises.runs)

    # The runs lie end to end on a time line of their own, since the wall clock may have jumped.
    lasted_s = runs["lasted_s"].astype(np.float64)
    starts_s = np.cumsum(lasted_s) - lasted_s
    steps_s = np.where(decisions > 0, lasted_s / np.maximum(decisions, 1), 0.0)
    rises_s = starts_s[rises.runs] + rises.places * steps_s[rises.runs]
    last_heard_s = starts_s[falls.runs] + (falls.places - 1) * steps_s[falls.runs]
    is_onset = np.append(True, rises_s[1:] >= last_heard_s[fall_of_rise[:-1]] + same_alarm_for_s(rule))

    is_other_fault = np.append(True, runs["fault"][1:] != runs["fault"][:-1])
    leads = _passings(decisions * is_sure, ~is_sure | is_other_fault, relabel_hops(rule, scale.hop_s))
    named_runs = np.concatenate((rises.runs, leads.runs))
    named_s = runs["at_s"][named_runs] + np.concatenate((rises.places, leads.places)) * steps_s[named_runs]
    # A lead lasts at least the confirmation time, so it follows a rise. Each onset's first naming of a fault counts.
    order = np.argsort(named_runs, kind="stable")
    onsets = np.searchsorted(rises.runs[is_onset], named_runs[order], side="right")
    _, firsts = np.unique(onsets << 16 | runs["fault"][named_runs[order]], return_index=True)
    times_s: Times = named_s[order][np.sort(firsts)]
    return times_s


def _passings(counts: NDArray[np.int64], is_restart: NDArray[np.bool_], limit: int) -> _Moments:
    """Where the sum of the counts passes the limit. It starts again from 0 before each run that is marked."""
    earlier = np.cumsum(counts) - counts
    before = earlier - np.maximum.accumulate(np.where(is_restart, earlier, 0))
    indices = np.flatnonzero((before + counts > limit) & (before <= limit))
    return _Moments(indices, limit + 1 - before[indices])
