"""What each command does to the monitors of the real-time process, and when it is refused."""

import pytest

from edge_app.apps.rivets.commands import StartRow
from edge_app.core.commands import MonitorCommand
from edge_app.ipc import commands
from edge_app.realtime.command_handlers import carry_out
from tests.support.schemas import checked
from tests.support.scripted import HOP_S, Play, Scripted


def reply_to(command, *rigs):
    reply = carry_out(command, [rig.live for rig in rigs], rigs[0].clock.now_s)
    return checked("reply", reply)


@pytest.fixture
def alarmed(live_rig):
    """A monitor whose alarm waits to be acknowledged."""
    rig = live_rig("roof")
    rig.play("leak", 1)
    assert rig.pins.horn
    rig.log.clear()
    return rig


def test_ack_silences_the_horn_and_names_only_the_monitors_that_had_an_alarm(live_rig, alarmed):
    quiet = live_rig("rear")
    reply = reply_to(commands.Acknowledge(id="7", by="the setter"), alarmed, quiet)
    assert reply == {"id": "7", "ok": True, "monitors": ["roof"]}
    assert [(event["kind"], event["by"]) for event in alarmed.events()] == [("ack", "the setter")]
    assert (alarmed.pins.alarms, alarmed.pins.horn) == (["leak"], False)
    assert quiet.log == []
    assert reply_to(commands.Acknowledge(), alarmed)["monitors"] == []


def test_shelve_keeps_the_horn_off_until_unshelve(alarmed):
    assert reply_to(commands.Shelve(seconds=60), alarmed)["seconds"] == {"roof": 60}
    assert (alarmed.pins.alarms, alarmed.pins.horn) == (["leak"], False)
    assert reply_to(commands.Unshelve(), alarmed)["monitors"] == ["roof"]
    assert alarmed.pins.horn
    assert alarmed.kinds() == ["shelve", "unshelve"]


def test_each_monitor_is_shelved_only_for_as_long_as_it_allows(live_rig):
    never = live_rig("never", shelve_limit_s=0)
    briefly = live_rig("briefly", shelve_limit_s=2)
    assert reply_to(commands.Shelve(seconds=60), never, briefly)["seconds"] == {"never": 0, "briefly": 2}
    assert never.log == []
    briefly.play("work", 2.5)
    assert [(event["kind"], event.get("cause")) for event in briefly.events()] == [
        ("shelve", None),
        ("unshelve", "limit"),
    ]


def test_reset_ends_the_alarm_and_a_fault_that_is_still_there_alarms_again(alarmed):
    assert reply_to(commands.Reset(), alarmed)["monitors"] == ["roof"]
    assert (alarmed.pins.alarms, alarmed.pins.horn) == ([], False)
    alarmed.play("leak", 1)
    assert alarmed.kinds() == ["clear", "reset", "alarm"]


def test_reset_first_breaks_off_the_job_under_way(live_rig):
    rig = live_rig()
    last_block = rig.next_block("work")
    rig.monitor.pipeline.judge.end_of_job = lambda at_s: last_block
    reply_to(commands.Reset(), rig)
    assert [event["at_s"] for event in rig.events("reset")] == [pytest.approx(last_block.end_s)]


def test_suppress_holds_an_alarm_back_until_resume(live_rig):
    rig = live_rig()
    assert reply_to(commands.Suppress(seconds=5), rig)["seconds"] == {"spindle": 5}
    rig.play("leak", 2)
    assert rig.kinds() == ["suppress"]
    assert reply_to(commands.Resume(), rig) == {"id": None, "ok": True, "seconds": {"spindle": 0}}
    rig.play("leak", 1)
    assert rig.kinds() == ["suppress", "resume", "alarm"]


def test_suppress_is_cut_to_each_monitors_limit_and_refused_once_that_is_used_up(live_rig):
    never = live_rig("never", suppress_limit_s=0)
    rig = live_rig()
    granted_s = reply_to(commands.Suppress(seconds=600), never, rig)["seconds"]
    assert granted_s == {"never": 0, "spindle": Scripted.suppress_limit_s}
    rig.play("work", Scripted.suppress_limit_s + 1)
    assert "suppress_limit_s" in reply_to(commands.Suppress(seconds=1), rig)["error"]
    assert rig.kinds() == ["suppress", "resume"]


def test_standby_lasts_until_running(live_rig):
    rig = live_rig()
    assert reply_to(commands.EnterStandby(by="the line"), rig)["monitors"] == ["spindle"]
    assert rig.monitor.state()["alarm"] == "standby"
    assert reply_to(commands.LeaveStandby(by="the setter"), rig)["monitors"] == ["spindle"]
    assert rig.monitor.state()["alarm"] == "normal"
    assert [(event["kind"], event["by"]) for event in rig.events()] == [
        ("standby", "the line"),
        ("running", "the setter"),
    ]


def test_an_applications_own_command_reaches_the_live_monitors_that_know_it(live_rig):
    rig = live_rig()
    recording = live_rig("recording", source="file:shift.wav")
    without_model = live_rig("new", has_model=False)
    assert reply_to(Play(sound="knock"), rig, recording, without_model)["monitors"] == ["spindle"]
    assert (rig.monitor.at_s, recording.monitor.at_s) == pytest.approx((2 + HOP_S, 2))


@pytest.mark.parametrize(
    ("command", "settings", "error"),
    [
        (commands.Shelve(id="7", seconds=60), {"shelve_limit_s": 0}, "shelve_limit_s is 0"),
        (commands.Suppress(id="7", seconds=60), {"suppress_limit_s": 0}, "no time is left"),
        (commands.Suppress(id="7", seconds=60), {"has_model": False}, "no time is left"),
        (StartRow(id="7"), {}, "reads a probe"),
        (Play(id="7", sound="knock"), {"source": "file:shift.wav"}, "plays sounds"),
        (Play(id="7", sound="song"), {}, "no sound 'song'"),
        (MonitorCommand(id="7", command="dance"), {}, "no monitor takes the command 'dance'"),
    ],
)
def test_a_refusal_gives_its_cause_and_changes_nothing(live_rig, command, settings, error):
    rig = live_rig(**settings)
    before = (rig.monitor.state(), rig.monitor.at_s)
    reply = reply_to(command, rig)
    assert (reply["id"], reply["ok"]) == ("7", False)
    assert error in reply["error"]
    assert (rig.monitor.state(), rig.monitor.at_s) == before
    assert rig.log == []


@pytest.mark.parametrize("name", ["ack", "shelve", "unshelve", "reset", "resume", "standby", "running"])
def test_a_monitor_without_a_model_takes_the_crews_commands(live_rig, name):
    command = commands.parse_command({"command": name, "seconds": 60 if name == "shelve" else None})
    assert reply_to(command, live_rig(has_model=False))["ok"]
