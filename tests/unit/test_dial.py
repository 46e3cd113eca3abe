"""What the dial does to an alarm rule, and to a monitor that is running."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.config.loading import validate
from edge_app.config.monitor import MonitorConfig
from edge_app.core.dial import SENSITIVITIES, Dial, DialLimits
from edge_app.core.label_judge import LabelJudge
from edge_app.ipc import messages
from edge_app.ipc.commands import Reset, Tune, parse_command
from edge_app.realtime.command_handlers import carry_out
from firmware.manifest import Q15_ONE, AlarmRule
from hw.errors import InputError
from tests.support.schemas import checked
from tests.support.scripted import Scripted, scripted_pipeline

BOILER_RULE = AlarmRule(alpha_q15=28333, on_q15=31130, off_q15=15565, hold_ms=300, confirm_ms=2000)


def tune(*rigs, **fields):
    return checked("reply", carry_out(Tune(**fields), [rig.live for rig in rigs], rigs[0].clock.now_s))


@settings(derandomize=True, max_examples=200)
@given(st.floats(0.05, 0.98), st.floats(0.3, 0.999), st.integers(0, 6000), st.floats(0.1, 1), st.floats(0.1, 0.5))
def test_every_step_moves_the_threshold_and_leaves_a_valid_rule(on, off_share, confirm_ms, max_rise, max_drop):
    on_q15 = round(on * Q15_ONE)
    own = AlarmRule(alpha_q15=9000, on_q15=on_q15, off_q15=int(off_share * on_q15), hold_ms=300, confirm_ms=confirm_ms)
    limits = DialLimits(max_rise=max_rise, max_drop=max_drop)
    rules = [Dial(sensitivity=each).applied_to(own, limits) for each in SENSITIVITIES]
    assert rules[4] == own
    for calmer, keener in pairwise(rules):
        assert calmer.on_q15 > keener.on_q15
        assert calmer.off_q15 >= keener.off_q15
        assert calmer.confirm_ms >= keener.confirm_ms
    for rule in rules:
        AlarmRule.model_validate(rule.model_dump())
        assert rule.on_q15 <= min(2 * on_q15, (Q15_ONE + on_q15) / 2)
        assert rule.confirm_ms <= max(confirm_ms, limits.max_confirm_ms)


def test_sensitivity_scales_the_bundles_confirmation_but_not_one_that_is_set():
    def confirmations_ms(confirm_ms):
        dials = [Dial(sensitivity=each, confirm_ms=confirm_ms) for each in (1, 3, 5, 7, 9)]
        return [dial.applied_to(BOILER_RULE, DialLimits()).confirm_ms for dial in dials]

    assert confirmations_ms(None) == [4000, 2828, 2000, 1414, 1000]
    assert confirmations_ms(0) == [0] * 5


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("sensitivity", 0, "1"),
        ("sensitivity", 10, "9"),
        ("sensitivity", True, "sensitivity"),
        ("sensitivity", 4.5, "sensitivity"),
        ("confirm_ms", -1, "0"),
        ("confirm_ms", 10_001, "10000"),
    ],
)
def test_a_value_beyond_any_application_is_refused_in_a_command_and_in_the_config(key, value, named):
    with pytest.raises(InputError, match=named):
        parse_command({"command": "tune", key: value})
    with pytest.raises(InputError, match=named):
        validate(MonitorConfig, {"name": "m", "source": "alsa:card", key: value}, "monitor")


def test_a_change_is_an_event_a_state_and_something_to_store(live_rig):
    rig = live_rig(sensitivity=4)
    dial = tune(rig, sensitivity=2, confirm_ms=1500, by="Kim")["dials"]["spindle"]
    assert (dial["configured"], dial["confirmation_ms"]) == ({"sensitivity": 4, "confirm_ms": None}, 1500)
    stored, announced = rig.reports(messages.TuneReport | messages.EventReport)
    assert stored.dial == Dial(sensitivity=2, confirm_ms=1500)
    event = announced.event
    assert (
        event["message"] == "Tuned by Kim: sensitivity from 4 to 2, and confirmation from the model's own to 1500 ms."
    )
    assert (event["by"], event["sensitivity"], event["before"]["sensitivity"]) == ("Kim", 2, 4)
    rig.tick()
    assert (rig.states()[-1]["sensitivity"], rig.states()[-1]["confirm_ms"]) == (2, 1500)

    assert tune(rig)["dials"]["spindle"] == tune(rig, sensitivity=2)["dials"]["spindle"] == dial
    assert rig.kinds() == ["tune"]
    tune(rig, reset=True)
    assert rig.monitor.dial == Dial(sensitivity=4)


def test_a_longer_confirmation_holds_at_once_and_through_a_reset_and_a_new_model(live_rig):
    rig = live_rig()

    def check_that_only_a_long_fault_alarms():
        rig.play("work", 4)
        rig.log.clear()
        rig.play("leak", 1)
        rig.play("work", 1)
        assert not rig.events("alarm")
        rig.play("leak", 2)
        assert len(rig.events("alarm")) == 1

    tune(rig, confirm_ms=1500)
    check_that_only_a_long_fault_alarms()
    carry_out(Reset(), [rig.live], rig.clock.now_s)
    check_that_only_a_long_fault_alarms()
    rig.monitor.offer(scripted_pipeline("2"))
    check_that_only_a_long_fault_alarms()
    assert rig.monitor.model_version == "2"


@pytest.mark.parametrize("counts_items", [False, True])
@pytest.mark.parametrize("change", [{"sensitivity": 1, "confirm_ms": 5000}, {"sensitivity": 9, "confirm_ms": 0}])
def test_a_standing_alarm_is_neither_ended_nor_announced_again(live_rig, change, counts_items):
    rig = live_rig()
    rig.monitor.offer(scripted_pipeline("2", counts_items=counts_items))
    rig.play("work", 2)
    rig.play("leak", 1)
    rig.live.acknowledge("Kim")
    rig.log.clear()
    tune(rig, **change)
    rig.play("leak", 8)
    assert (rig.kinds(), rig.monitor.outputs.alarms, rig.monitor.outputs.horn) == (["tune"], ["leak"], False)
    rig.play("work", 1)
    assert rig.kinds() == ["tune", "clear"]


def test_one_monitors_bound_refuses_the_change_for_all(live_rig):
    empty = live_rig("empty", has_model=False)
    reply = tune(empty, live_rig("roof"), sensitivity=3, confirm_ms=5001)
    assert "monitor 'roof': confirm_ms can be at most 5000" in reply["error"]
    assert (empty.monitor.dial, empty.log) == (Dial(), [])


def test_a_monitor_is_tuned_before_it_has_a_model_which_then_bounds_it(live_rig):
    rig = live_rig(has_model=False)
    assert tune(rig, confirm_ms=9000)["dials"]["spindle"]["threshold"] is None
    rig.monitor.offer(scripted_pipeline())
    rig.monitor.switch(rig.clock.now_s)
    dial = tune(rig, sensitivity=4)["dials"]["spindle"]
    assert (dial["confirm_ms"], dial["confirmation_ms"]) == (9000, 5000)


def test_a_setting_that_would_do_nothing_is_refused(live_rig, monkeypatch):
    rig = live_rig()
    monkeypatch.setattr(Scripted, "dial_limits", DialLimits(max_confirm_ms=0))
    assert "confirm_ms has no use" in tune(rig, confirm_ms=0)["error"]
    monkeypatch.setattr(LabelJudge, "is_tunable", False)
    assert "takes no sensitivity" in tune(rig, sensitivity=3)["error"]
    assert tune(rig, reset=True)["ok"]
