"""Sequences on which a monitor could be wrong while it looks healthy. The model is scripted."""

from dataclasses import replace

import pytest

from edge_app.core.alarm_memory import Memory
from edge_app.core.monitor import Monitor
from edge_app.offline.label_track import LabelTrack
from tests.support.events import kinds_besides_health
from tests.support.scripted import HOP_S, SOOT_LIMIT_S, SOUNDS, ScriptedBlock, scripted_pipeline


def script(monitor, *plan, after_step=lambda at_s: None):
    events = []
    for name, seconds in plan:
        for _ in range(round(seconds / HOP_S)):
            (step,) = monitor.feed([ScriptedBlock(SOUNDS[name], monitor.at_s + HOP_S)])
            events += step.events
            after_step(step.at_s)
    return events


def test_a_flickering_alarm_that_has_ended_stays_ended_through_silence_and_a_restart():
    monitor = Monitor(scripted_pipeline())
    events = script(monitor, ("work", 1), *[("leak", 0.6), ("work", 0.7)] * 3)
    restarted = Monitor(scripted_pipeline(), memory=Memory.model_validate(monitor.memory.model_dump()))
    assert (restarted.outputs.alarms, restarted.outputs.horn) == ([], False)
    assert kinds_besides_health(restarted.tick(9)) == ["clear"]
    assert kinds_besides_health(events + script(monitor, ("silence", 3))) == ["alarm", "clear", "flicker", "clear"]


@pytest.mark.parametrize("between", ["work", "clipped work"])
def test_the_label_track_has_the_whole_stretch_of_a_flickering_alarm(between):
    stretches = LabelTrack(monitor := Monitor(scripted_pipeline()))
    plan = ("work", 1), *[("leak", 0.6), (between, 0.8)] * 2, ("leak", 1), ("work", 4)
    script(monitor, *plan, after_step=stretches.follow)
    ((start_s, end_s, label),) = [line.split("\t") for line in stretches.track().splitlines()]
    assert (float(start_s), float(end_s), label) == (pytest.approx(1, abs=0.2), pytest.approx(4.8, abs=0.2), "leak")


def test_soot_blowing_clears_nothing_and_alarms_only_beyond_its_limit():
    monitor = Monitor(scripted_pipeline())
    assert script(monitor, ("work", 1), ("soot", SOOT_LIMIT_S - 1), ("work", 31)) == []
    assert kinds_besides_health(script(monitor, ("leak", 1), ("soot", SOOT_LIMIT_S - 1))) == ["alarm"]
    assert monitor.outputs.alarms == ["leak"]
    events = script(monitor, ("work", 5), ("soot", 2), ("work", 2))  # too short a pause for a limit of its own
    assert [(event.kind, event.label) for event in events if event.kind != "health"] == [
        ("clear", "leak"),
        ("alarm", "soot"),
        ("clear", "soot"),
    ]


@pytest.mark.parametrize(("is_always_at_work", "running_pin"), [(False, None), (False, True), (True, None)])
def test_rest_ends_an_alarm_unless_the_machine_should_be_at_work(is_always_at_work, running_pin):
    monitor = Monitor(scripted_pipeline(is_always_at_work=is_always_at_work))
    if running_pin:
        monitor.note_running_pin(True)
    script(monitor, ("work", 1), ("leak", 1), ("rest", 3))
    state = [monitor.state()[key] for key in ("alarm", "at_rest", "cause")]
    assert state == (["active", False, "no_machine"] if is_always_at_work or running_pin else ["normal", True, None])


@pytest.mark.parametrize("outage", ["silence", "device_lost"])
def test_an_ack_from_before_a_restart_does_not_swallow_a_fault_after_an_outage(outage):
    monitor = Monitor(scripted_pipeline())
    script(monitor, ("leak", 1))
    monitor.acknowledge("Kim", "noon")
    monitor = Monitor(scripted_pipeline(), memory=monitor.memory)
    script(monitor, ("silence", 3)) if outage == "silence" else monitor.fail(outage)
    assert (kinds_besides_health(script(monitor, ("leak", 1))), monitor.outputs.horn) == (["alarm"], True)


@pytest.mark.parametrize("change", ["restart", "flash"])
def test_a_covered_fault_on_a_quiet_sensor_outlasts_a_restart_and_a_flash(change, monkeypatch):
    for name in ("work", "leak", "talk over the machine"):
        monkeypatch.setitem(SOUNDS, name, replace(SOUNDS[name], bands_db=SOUNDS[name].bands_db - 35))
    monitor = Monitor(scripted_pipeline())
    script(monitor, ("leak", 2), ("talk over the machine", 3))
    if change == "restart":
        monitor = Monitor(scripted_pipeline(), memory=Memory.model_validate_json(monitor.memory.model_dump_json()))
    else:
        monitor.offer(scripted_pipeline("2"))
        assert monitor.prepare_successor([ScriptedBlock(SOUNDS["talk over the machine"], monitor.at_s)])
        assert [event.kind for event in monitor.switch(monitor.at_s)] == ["update"]
    events = script(monitor, ("talk over the machine", 5))
    assert [event.cause for event in events] == ["masked"] * (change == "restart")
    assert monitor.outputs.alarms == ["leak"]


def test_a_dropout_in_standby_is_not_rest():
    monitor = Monitor(scripted_pipeline())
    script(monitor, ("leak", 1))
    monitor.note_running_pin(False)
    assert kinds_besides_health(script(monitor, ("silence", 1), ("leak", 1), ("hum", 3))) == []
    assert kinds_besides_health(script(monitor, ("silence", 2))) == ["clear"]


def test_a_reboot_takes_little_from_an_alarms_duration():
    monitor = Monitor(scripted_pipeline())
    script(monitor, ("leak", 100))
    monitor = Monitor(scripted_pipeline(), memory=monitor.memory.after_reboot(0))
    (clear,) = script(monitor, ("leak", 2), ("work", 1))
    assert 89 < clear.details["duration_s"] < 103


def test_a_reset_gives_overdue_soot_blowing_no_new_limit():
    monitor = Monitor(scripted_pipeline())
    assert kinds_besides_health(script(monitor, ("soot", SOOT_LIMIT_S + 1))) == ["alarm"]
    monitor.reset_alarm("Kim", monitor.at_s)
    assert kinds_besides_health(script(monitor, ("soot", 1))) == ["alarm"]


def test_the_edges_of_a_leak_count_towards_no_limit():
    events = script(Monitor(scripted_pipeline()), ("soot", SOOT_LIMIT_S - 0.5), *[("leak", 1), ("work", 3)] * 5)
    assert {event.label for event in events if event.kind == "alarm"} == {"leak"}


def test_idle_is_believed_only_where_the_machines_sound_has_gone(monkeypatch):
    monkeypatch.setattr(
        "edge_app.core.input_check._Known.is_strange", lambda *_: False
    )  # as with a loosely known label
    monitor = Monitor(scripted_pipeline())
    assert [event.cause for event in script(monitor, ("work", 3), ("noise taken for idle", 3))] == ["unfamiliar"]
    script(monitor, ("idle", 3))
    assert (monitor.state()["at_rest"], monitor.state()["health"]) == (True, "ok")
