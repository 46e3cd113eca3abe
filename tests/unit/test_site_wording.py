"""A site's own messages, location and priorities."""

from dataclasses import replace

import pytest

from edge_app.apps.scalpel.application import _advice
from edge_app.config.loading import validate
from edge_app.config.monitor import MonitorConfig
from edge_app.core.alarm_memory import Memory
from edge_app.core.annunciator import Annunciator
from edge_app.core.events import Event
from edge_app.core.site import Site
from hw.errors import InputError

UNUSUAL = Event("alarm", 0.0, "Go and listen.", "unusual")


def test_an_alarm_has_the_sites_message_and_all_events_and_states_its_location(live_rig):
    rig = live_rig(location="Mill 3", messages={"leak": "Call the {setter} & <stop>."})
    rig.play("leak", 1)
    rig.play("knock", 1)
    rig.play("silence", 2)
    assert [event["message"] for event in rig.events("alarm")] == ["Call the {setter} & <stop>.", "knock"]
    assert "health" in rig.kinds()
    assert {each["location"] for each in (*rig.events(), *rig.states())} == {"Mill 3"}


@pytest.mark.parametrize(
    ("keys", "priority"),
    [
        ({}, "high"),
        ({"priority": "low"}, "low"),
        ({"priority": "low", "label_priorities": {"leak": "medium"}}, "medium"),
    ],
)
def test_every_event_about_an_alarm_has_its_priority(live_rig, keys, priority):
    rig = live_rig(**keys)
    for sound in ("leak", "work", "leak"):
        rig.play(sound, 1)
    rig.live.acknowledge("Kim")
    rig.live.report(rig.monitor.shelve(60, "Kim", rig.clock.now_s))
    rig.live.report(rig.monitor.reset_alarm("Kim", rig.clock.now_s))
    assert {"alarm", "clear", "flicker", "ack", "shelve", "reset"} <= set(rig.kinds())
    assert {event["priority"] for event in rig.events() if "alarm_id" in event} == {priority}


def test_an_alarms_own_priority_yields_only_to_that_of_its_label():
    low = replace(UNUSUAL, priority="low")
    assert Site().customize(UNUSUAL, "unusual").priority == "high"
    assert Site(priority="medium").customize(low, "unusual").priority == "low"
    assert Site(label_priorities={"unusual": "medium"}).customize(low, "unusual").priority == "medium"


def test_a_priority_outlasts_a_restart_and_an_ack_has_the_highest():
    first = Annunciator(latches=False)
    first.note_item(Event("alarm", 0.0, "", "leak", priority="medium"), "leak", 0.0)
    first.note_item(replace(UNUSUAL, priority="low"), "unusual", 0.0)
    second = Annunciator(latches=False, memory=Memory.model_validate_json(first.memory.model_dump_json()))
    second.show(["unusual"])
    events = second.acknowledge(1.0, "Kim", "now") + second.end(Event("clear", 2.0, ""), 2.0)
    assert [(event.kind, event.priority) for event in events] == [("ack", "medium"), ("clear", "low")]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"messages": {"leak": "x" * 201}}, "200"),
        ({"messages": {"leak": "two\nlines"}}, "one line"),
        ({"messages": {"leak": " "}}, "one line"),
        ({"location": "x" * 65}, "64"),
        ({"location": "\x1b[2J"}, "one line"),
        ({"priority": "urgent"}, "medium"),
    ],
)
def test_unfit_text_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        validate(MonitorConfig, {"name": "m", "source": "alsa:card", **keys}, "monitor")


def test_only_the_scalpels_own_labels_speak_of_a_blade():
    labels = ("too_fast", "too_slow", "chatter", "worn", "out_of_focus")
    assert [label for label in labels if "blade" in _advice(label)] == ["too_fast", "too_slow"]
