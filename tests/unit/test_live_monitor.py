"""A monitor on a running device: pins before reports, states, evidence, errors and a change of model."""

from itertools import pairwise

import pytest

from edge_app.core.events import Event
from edge_app.ipc import messages
from hw.errors import InputError
from tests.support.live_rig import PinsSet
from tests.support.scripted import HOP_S, ScriptedEvidence, scripted_pipeline


def raising(error):
    def fail(*_):
        raise error

    return fail


def causes(rig):
    return [event["cause"] for event in rig.events("health")]


# Pins and events


def test_the_pins_show_an_alarm_and_its_end_before_either_is_reported(live_rig):
    rig = live_rig()
    rig.play("leak", 1)
    rig.play("work", 3)
    assert rig.kinds() == ["alarm", "clear"]
    before = {
        report.event["kind"]: earlier
        for earlier, report in pairwise(rig.log)
        if isinstance(report, messages.EventReport)
    }
    assert before == {
        "alarm": PinsSet((["leak"], True, False, (), False)),
        "clear": PinsSet(([], False, False, (), False)),
    }


def test_an_event_names_its_origin_and_brings_the_alarm_state_to_store(live_rig):
    rig = live_rig()
    rig.play("leak", 1)
    (report,) = rig.reports(messages.EventReport)
    assert [report.event[key] for key in ("device", "monitor", "model")] == ["mill", "spindle", "1"]
    assert report.memory.standing == ["leak"]
    assert report.memory.alarm_ids == [report.event["id"]]


def test_an_alarm_state_that_changes_without_an_event_is_reported_once(live_rig):
    rig = live_rig()
    rig.play("leak", 2)
    rig.log.clear()
    rig.play("leak", 3)
    (report,) = rig.reports(messages.MemoryReport)
    assert report.memory.stood_s > 3
    assert rig.events() == []


def test_a_sensor_that_sends_nothing_sets_the_fault_pin(live_rig):
    rig = live_rig()
    rig.play(None, 1.2)
    assert causes(rig) == ["no_samples"]
    assert rig.pins.fault


def test_a_trouble_of_the_service_shows_in_health_while_it_lasts(live_rig):
    rig = live_rig()
    for holds in (True, False):
        rig.live.health_flags["service_fault"] = holds
        rig.tick()
        assert rig.pins.fault is holds
    assert causes(rig) == ["service_fault", "recovered"]


def test_the_running_pin_and_the_suppress_pin_are_followed(live_rig):
    rig = live_rig(running_pin="RUN", suppress_pin="HUSH")
    assert rig.monitor.state()["standby"]
    for pin, is_high in (("RUN", True), ("HUSH", True), ("HUSH", False), ("RUN", False)):
        rig.levels[pin] = is_high
        rig.tick()
    assert rig.kinds() == ["running", "suppress", "resume", "standby"]


def test_each_change_of_an_applications_own_pin_is_one_command(live_rig):
    rig = live_rig(row_pin="ROW")
    start_s = rig.monitor.at_s
    hops = []
    for is_high in (False, True, True, False):
        rig.levels["ROW"] = is_high
        rig.tick()
        hops.append(round((rig.monitor.at_s - start_s) / HOP_S))
    assert hops == [0, 1, 1, 2]


# States and metrics


def test_a_steady_state_is_repeated_every_second(live_rig):
    rig = live_rig()
    rig.play("work", 10)
    assert len(rig.states()) in (9, 10)
    assert {(state["label"], state["alarm"], state["model"]) for state in rig.states()} == {("work", "normal", "1")}
    assert {state["valid_s"] for state in rig.states()} == {messages.STATE_VALID_S}


def test_a_change_of_the_alarm_is_reported_at_the_next_tick(live_rig):
    rig = live_rig()
    rig.play("leak", 1)
    rig.log.clear()
    rig.live.acknowledge("the setter")
    rig.tick()
    assert [state["alarm_state"] for state in rig.states()] == ["acknowledged"]


def test_a_label_that_keeps_changing_is_reported_five_times_a_second(live_rig):
    rig = live_rig()
    labels = iter(range(100))
    rig.monitor.pipeline.judge.leader = lambda: (f"label {next(labels)}", 1.0)
    for _ in range(32):
        rig.clock.now_s += 1 / 64
        rig.tick()
    assert len(rig.states()) in (2, 3)


def test_late_input_is_caught_up_with_one_decision_and_is_counted(live_rig):
    rig = live_rig()
    rig.live.take([rig.next_block("work") for _ in range(4)], rig.clock.now_s - 0.4)
    rig.live.stop()
    (report,) = rig.reports(messages.MetricsReport)
    assert [report.metrics[key] for key in ("decisions", "catch_ups", "missed_deadlines")] == [20 + 1, 1, 1]


def test_steps_that_keep_missing_their_deadline_show_in_health_and_in_the_state(live_rig):
    rig = live_rig()
    for _ in range(5):
        assert causes(rig) == []
        rig.clock.now_s += HOP_S
        rig.live.take([rig.next_block("work")], rig.clock.now_s - 0.05)
        rig.tick()
    assert [rig.states()[-1][key] for key in ("health", "cause")] == ["out_of_spec", "missed_deadlines"]
    rig.play("work", 6)
    assert causes(rig) == ["missed_deadlines", "recovered"]


def test_the_service_gets_a_sample_of_the_input_again_after_a_gap(live_rig):
    rig = live_rig()
    rig.play("work", 1)
    block = rig.next_block("work", after_gap=True)
    rig.live.take([block], rig.clock.now_s)
    (sample,) = rig.reports(messages.InputSample)
    assert sample.block is block


# Evidence


def test_evidence_has_its_alarms_id_and_waits_for_the_input_that_follows(live_rig):
    rig = live_rig(keep_sound=True)
    rig.play("leak", 1)
    assert rig.reports(messages.EvidenceReport) == []
    rig.play("leak", 2)
    (alarm,) = rig.events("alarm")
    (report,) = rig.reports(messages.EvidenceReport)
    assert report.evidence_id == alarm["evidence"] == alarm["id"]
    assert report.with_sound
    assert report.evidence == pytest.approx((alarm["at_s"], alarm["at_s"] + 1.5), abs=1.01 * HOP_S)


@pytest.mark.parametrize("end", [lambda rig: rig.play(None, 2), lambda rig: rig.live.stop()], ids=["input", "device"])
def test_evidence_is_sent_as_it_is_when_the_input_or_the_device_stops(live_rig, end):
    rig = live_rig()
    rig.play("leak", 1)
    end(rig)
    (report,) = rig.reports(messages.EvidenceReport)
    assert report.evidence.until_s == pytest.approx(3)


def test_alarms_of_one_step_share_the_first_ones_evidence(live_rig):
    rig = live_rig()
    evidence = ScriptedEvidence(2, 2)
    alarms = [Event("alarm", 2, "A lump.", "lump", 0.9, evidence=evidence, alarm_id="a" * 32) for _ in range(2)]
    rig.live.report([Event("reset", 2, "Reset.", details={"by": "the setter"}), *alarms])
    reset, first, second = rig.events()
    assert "evidence" not in reset
    assert first["evidence"] == second["evidence"] == first["id"] != second["id"]
    assert rig.reports(messages.EvidenceReport) == [messages.EvidenceReport("spindle", first["id"], evidence, False)]


def test_on_a_full_disk_an_alarm_promises_no_evidence(live_rig):
    rig = live_rig()
    rig.live.health_flags["disk_full"] = True
    rig.play("leak", 3)
    assert [alarm["evidence"] for alarm in rig.events("alarm")] == [None]
    assert rig.reports(messages.EvidenceReport) == []


def test_in_a_flood_of_alarms_each_is_reported_but_only_the_first_keep_evidence(live_rig):
    rig = live_rig()
    alarm = Event("alarm", 2, "A lump.", "lump", 0.9, evidence=ScriptedEvidence(2, 2), alarm_id="a" * 32)
    for pause_s in [0] * 202 + [5]:
        rig.clock.now_s += pause_s
        rig.live.report([alarm])
    assert [event["evidence"] is not None for event in rig.events()] == [True] * 200 + [False, False, True]
    assert len(rig.reports(messages.EvidenceReport)) == 201


# Errors


@pytest.mark.parametrize(("error", "cause"), [(ZeroDivisionError("slip"), "crashed"), (InputError("slip"), "unusable")])
def test_a_step_that_fails_sets_the_fault_pin_and_the_monitor_starts_afresh(live_rig, error, cause):
    rig = live_rig()
    rig.monitor.pipeline.front_end.push = raising(error)
    rig.play("work", HOP_S)
    (failure,) = rig.events()
    assert (failure["status"], failure["cause"]) == ("failure", cause)
    assert "slip" in failure["message"]
    assert rig.pins.fault
    assert rig.states()[-1]["alarm"] == "unknown"
    rig.play("work", 3)
    assert not rig.pins.fault
    rig.play("leak", 1)
    assert rig.pins.alarms == ["leak"]


def test_a_step_that_always_fails_is_tried_once_a_second_and_logged_once_and_ends_no_alarm(live_rig, caplog):
    rig = live_rig()
    rig.play("leak", 1)
    tries = []

    def push(block):
        tries.append(block)
        raise ZeroDivisionError

    rig.monitor.pipeline.push = push
    rig.play("work", 5)
    assert len(tries) == 5
    assert len(caplog.records) == 1
    assert rig.events("clear") == []
    assert (rig.pins.alarms, rig.pins.fault) == (["leak"], True)


def test_an_error_in_evidence_shows_in_health_and_stops_no_decision(live_rig):
    rig = live_rig()
    rig.monitor.pipeline.front_end.evidence = raising(MemoryError())
    rig.play("leak", 3)
    rig.play("work", 3)
    assert rig.kinds() == ["alarm", "health", "clear"]
    assert causes(rig) == ["evidence_fault"]


def test_a_monitor_without_a_model_says_so_and_sends_no_metrics(live_rig):
    rig = live_rig(has_model=False)
    rig.play(None, 6)
    assert causes(rig) == ["no_model"]
    assert {(state["alarm"], state["health"], state["model"]) for state in rig.states()} == {("unknown", "failure", "")}
    assert rig.reports(messages.MetricsReport) == []


# A change of model


def test_a_new_model_takes_over_after_the_old_ones_last_metrics(live_rig):
    rig = live_rig()
    rig.monitor.offer(scripted_pipeline("2"))
    rig.play("work", HOP_S)
    metrics, update = rig.reports(messages.MetricsReport | messages.EventReport)
    assert metrics.metrics["decisions"] == 21
    assert [update.event[key] for key in ("kind", "outcome", "model")] == ["update", "switched", "2"]
    rig.play("leak", 1)
    assert [alarm["model"] for alarm in rig.events("alarm")] == ["2"]
    assert causes(rig) == []


def test_a_new_model_waits_until_the_alarm_has_ended(live_rig):
    rig = live_rig()
    rig.play("leak", 1)
    rig.monitor.offer(scripted_pipeline("2"))
    rig.play("leak", 3)
    assert rig.monitor.model_version == "1"
    rig.play("work", 4)
    assert sorted(rig.kinds()) == ["alarm", "clear", "update"]
    assert rig.monitor.model_version == "2"


def test_a_model_that_fails_on_the_live_input_is_reported_once_and_the_old_one_goes_on(live_rig):
    rig = live_rig()
    successor = scripted_pipeline("2")
    successor.push = raising(InputError("needs two channels"))
    rig.monitor.offer(successor)
    rig.play("work", 1)
    rig.play("leak", 1)
    assert rig.reports(messages.UnfitModel) == [messages.UnfitModel("spindle", "2", "needs two channels")]
    assert [(event["kind"], event["model"]) for event in rig.events()] == [("alarm", "1")]
