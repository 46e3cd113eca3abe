"""An alarm's life cycle, and the pins that show it."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.config.device import DeviceConfig
from edge_app.core.alarm_memory import Memory
from edge_app.core.annunciator import MAX_LISTED_IDS, Annunciator
from edge_app.core.events import Event
from edge_app.core.monitor import Outputs
from edge_app.realtime import output_pins


class Bench:
    """A judge that finds what it is told to, ten times a second."""

    def __init__(self, latches=False, memory=None, same_for_s=1.4):
        self.annunciator = Annunciator(latches, memory)
        self.same_for_s = same_for_s
        self.events = []
        self.found = None
        self.at_s = 0.0

    def run(self, label, seconds, may_clear=True):
        annunciator = self.annunciator
        for _ in range(round(10 * seconds)):
            self.at_s += 0.1
            self.events += annunciator.tick(self.at_s, self.at_s)
            alarm = Event("alarm", self.at_s, "", label)
            if label and self.same_for_s:
                self.events += annunciator.note_condition(alarm, label, self.at_s, self.same_for_s)
            elif label and label != self.found:
                self.events += annunciator.note_item(alarm, label, self.at_s)
            elif may_clear and not label:
                self.events += annunciator.end(Event("clear", self.at_s, ""), self.at_s, bool(self.same_for_s))
            self.found = label
        return annunciator.state, bool(annunciator.shown), annunciator.state in ("unacknowledged", "latched")

    def ack(self):
        self.events += self.annunciator.acknowledge(self.at_s, "Kim", "noon")
        return self.run(self.found, 0.1)

    @property
    def kinds(self):
        return [event.kind for event in self.events]


def test_acknowledging_silences_the_horn_and_leaves_the_pin():
    bench = Bench()
    assert bench.run("leak", 1) == ("unacknowledged", True, True)
    assert bench.ack() == bench.ack() == ("acknowledged", True, False)
    assert (bench.annunciator.memory.acknowledged_by, bench.annunciator.memory.acknowledged_at) == ("Kim", "noon")
    assert bench.run(None, 2) == ("normal", False, False)
    assert bench.run("leak", 1) == ("unacknowledged", True, True)
    assert bench.run(None, 2) == ("returned", False, False)
    assert bench.ack() == ("normal", False, False)
    assert bench.kinds == ["alarm", "ack", "clear", "alarm", "clear", "ack"]


def test_a_latched_alarm_shows_until_it_is_both_over_and_acknowledged():
    bench = Bench(latches=True)
    bench.run("leak", 1)
    assert bench.run(None, 9) == ("latched", True, True)
    assert bench.ack() == ("normal", False, False)


def test_flicker_is_one_alarm_whose_pin_still_follows_and_whose_acknowledgement_holds():
    bench = Bench()
    bench.run("leak", 0.5)
    bench.ack()
    for _ in range(50):
        assert [bench.run(None, 1)[1:], bench.run("leak", 0.5)[1:]] == [(False, False), (True, False)]
    bench.run(None, 1.6)
    assert bench.kinds == ["alarm", "ack", "clear", "flicker", "clear"]
    assert {event.alarm_id for event in bench.events} == {bench.events[0].id}
    assert bench.events[-1].details["duration_s"] == pytest.approx(75.6)
    assert bench.run("leak", 0.1)[0] == "unacknowledged"


def test_each_fault_is_announced_once_and_each_item_always():
    for same_for_s, count in ((1.4, 2), (None, 6)):
        bench = Bench(same_for_s=same_for_s)
        for label in ["slow", "fast"] * 3:
            bench.run(label, 0.5)
        assert bench.kinds == ["alarm"] * count


def test_shelving_keeps_only_the_horn_off():
    bench = Bench()
    bench.annunciator.shelve(0, 100, 60, "Kim")
    assert bench.run("leak", 1) == ("shelved", True, False)
    assert (bench.events[0].details, bench.annunciator.memory.shelved_until_s) == ({"shelved": True}, 160)
    assert [event.cause for event in bench.annunciator.unshelve(1)] == ["limit"]
    assert bench.annunciator.state == "unacknowledged"


def test_input_that_fails_its_check_clears_nothing_and_a_restart_forgets_nothing():
    bench = Bench()
    bench.run("leak", 1)
    bench.ack()
    assert bench.run(None, 30, may_clear=False) == ("acknowledged", True, False)
    again = Bench(memory=Memory.model_validate_json(bench.annunciator.memory.model_dump_json()))
    assert again.run("leak", 1) == ("acknowledged", True, False)
    again.run(None, 0.1)
    assert (bench.kinds, again.kinds) == (["alarm", "ack"], ["clear"])


def test_a_reset_forgets_everything_and_a_fault_that_is_still_there_alarms_again():
    bench = Bench(latches=True)
    bench.run("leak", 1)
    bench.annunciator.shelve(0, 0, 60, "Kim")
    assert [event.kind for event in bench.annunciator.reset(1, 1, "Kim")] == ["clear", "unshelve", "reset"]
    assert bench.annunciator.memory == Memory()
    assert bench.run("leak", 0.1) == ("unacknowledged", True, True)


def test_a_clear_and_an_ack_name_every_item_up_to_a_limit():
    bench = Bench(same_for_s=None)
    for label in ["lump", "blockage"] * MAX_LISTED_IDS:
        bench.run(label, 0.1)
    bench.ack()
    bench.run(None, 0.1)
    *alarms, ack, clear = bench.events
    ids = [alarm.alarm_id for alarm in alarms]
    assert len(set(ids)) == 2 * MAX_LISTED_IDS
    assert ack.details["alarm_ids"] == clear.details["alarm_ids"] == [ids[0], *ids[1 - MAX_LISTED_IDS :]]
    assert (clear.alarm_id, ack.alarm_id) == (ids[0], ids[-1])


def test_the_time_that_a_board_was_off_counts_in_no_duration_and_ends_shelving():
    bench = Bench()
    bench.at_s = 5000
    bench.run("slow", 30)
    bench.run("fast", 1)
    bench.annunciator.shelve(0, bench.at_s, 60, "Kim")
    again = Bench(memory=bench.annunciator.memory.after_reboot(0))
    again.run("fast", 2)
    again.run(None, 0.1)
    assert again.kinds == ["unshelve", "clear"]
    assert again.events[-1].details == {"alarm_ids": [bench.events[0].id], "duration_s": pytest.approx(32.1, abs=0.01)}


@given(st.lists(st.tuples(st.sampled_from([None, None, "a", "b"]), st.floats(0.1, 2), st.booleans()), max_size=30))
def test_events_alone_never_leave_a_subscriber_believing_that_a_standing_alarm_is_over(plan):
    bench = Bench()
    for label, seconds, may_clear in plan:
        if bench.run(label, seconds, may_clear)[1]:
            assert bench.kinds[-1] in ("alarm", "flicker")
    bench.run(None, 2)
    assert bench.kinds[-1:] in ([], ["clear"])


def test_pins_may_be_active_low_share_a_horn_and_hold_a_short_pulse():
    monitors = [{"name": name, "source": "alsa:x", "alarm_pin": name, "horn_pin": "horn"} for name in "ab"]
    gpio = {"fault_pin": "fault", "active_low": ["a", "fault"], "min_pulse_ms": 300}
    config = DeviceConfig(device="d", state_dir="s", trusted_keys=[], monitor=monitors, gpio=gpio)
    pins = config.resting_levels
    outputs = output_pins.OutputPins(config, SimpleNamespace(write=pins.__setitem__), lambda *_: None)
    bench = Bench()
    resting = {"a": True, "b": False, "horn": False, "fault": False}
    assert pins == resting
    seen = []
    for now_s, label in ((10, "leak"), (10.1, None), (10.29, None), (10.31, None), (10.32, "leak")):
        horn = bench.run(label, 0.1)[2]
        quiet = Outputs([], horn=False, fault=False, own_pins=())
        outputs.show({"a": quiet._replace(alarms=bench.annunciator.shown, horn=horn), "b": quiet}, False, now_s)
        seen.append((pins["a"], pins["horn"], pins["fault"]))
    assert seen == [*[(False, True, True)] * 3, (True, False, True), (False, True, True)]
    outputs.close()
    assert pins == resting
