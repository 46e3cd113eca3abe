"""The thresholds, the confirmation time and the hold time of an alarm."""

from edge_app.core.trigger import Trigger
from firmware.manifest import AlarmRule

RULE = AlarmRule(alpha_q15=16384, on_q15=20000, off_q15=10000, hold_ms=30)


def standing(scores, rule=RULE):
    alarm = Trigger(rule, hop_s=0.01)
    seen = []
    for each in scores:
        alarm.update(each)
        seen.append(alarm.fault)
    return seen


def test_rises_at_the_threshold_and_clears_after_the_hold():
    assert standing([[19999], [20000], [10000], [0], [0], [0], [0]]) == [None, 0, 0, 0, 0, 0, None]


def test_a_fault_must_last_for_the_confirmation_time_but_may_waver():
    rule = RULE.model_copy(update={"confirm_ms": 30})
    assert standing([[30000]] * 3 + [[0]] + [[30000]] * 3, rule) == [None] * 7
    assert standing([[30000], [15000], [30000], [30000], [30000]], rule) == [None] * 4 + [0]


def test_a_dip_shorter_than_the_hold_is_one_alarm():
    assert None not in standing([[30000], [0], [0], [0], [15000], [0], [0], [0]])


def test_a_score_that_is_split_between_two_faults_still_alarms():
    assert standing([[9000, 12000]]) == [1]


def test_another_fault_takes_over_only_when_it_persists():
    assert set(standing([[30000, 0], [0, 30000]] * 50)) == {0}
    assert standing([[30000, 0]] + [[0, 30000]] * 30)[-1] == 1
