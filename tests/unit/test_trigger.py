from edge_app.core.health import Health
from edge_app.core.trigger import Trigger
from firmware.manifest import AlarmRule

RULE = AlarmRule(alpha_q15=16384, on_q15=20000, off_q15=10000, hold_ms=30)


def standing(scores, rule=RULE):
    alarm, seen = Trigger(rule, hop_s=0.01), []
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


def test_doubt_between_two_faults_still_alarms():
    assert standing([[9000, 12000]]) == [1]


def test_another_fault_takes_over_only_when_it_persists():
    assert set(standing([[30000, 0], [0, 30000]] * 50)) == {0}
    assert standing([[30000, 0]] + [[0, 30000]] * 30)[-1] == 1


def test_health_is_not_ok_before_a_decision():
    health = Health()
    assert health.tick(0, 100.0) == []
    assert health.status == "check"
    (event,) = health.tick(0, 101.0)
    assert (event.status, event.cause) == ("failure", "no_samples")


def test_a_loose_contact_is_one_failure_and_one_recovery():
    health, events = Health(), []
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
    health, events = Health(), []
    health.fail("device_lost", 0)
    for tenth in range(1000, 1300):
        health.interrupted("silence" if tenth % 7 else "overruns")
        events += health.tick(0, tenth / 10)
    assert 1 <= len(events) <= 3
    assert health.cause != "device_lost"
