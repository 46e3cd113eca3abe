"""The rules of docs/operating/alarms.md hold after every step, whatever is heard, asked for, restarted or swapped."""

import math

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from edge_app.core.alarm_memory import Memory
from edge_app.core.monitor import Monitor
from edge_app.core.site import Site
from edge_app.core.standby import CONTRADICTED_AFTER_S, ENDED_AFTER_S
from tests.support.schemas import checked
from tests.support.scripted import CONFIRM_S, HOP_S, SOOT_LIMIT_S, SOUNDS, ScriptedBlock, scripted_pipeline

FAULTS = {name for name, sound in SOUNDS.items() if sound.label in ("leak", "knock")}
WORK = {"work", "leak", "knock", "soot", "clipped leak", "clipped work"}
DEAF = {"silence", "hiss", "looped", "hum", "nothing"}
LIKE_OFF = {"silence", "hiss", "rest", "idle", "nothing"}
REACTION_S = CONFIRM_S + 0.5
WHEN = {"time": "2027-01-01T00:00:00.000Z", "time_trusted": True, "uptime_s": 0}


class MonitorWithRules(RuleBasedStateMachine):
    @initialize(latch=st.booleans(), is_always_at_work=st.booleans(), counts_items=st.booleans())
    def start(self, latch, is_always_at_work, counts_items):
        self.counts_items = counts_items
        self.site = Site(latch=latch)
        self.is_always_at_work = is_always_at_work
        self.versions = 0
        self.now_s = 100.0
        # as a subscriber has them
        self.open_ids = set()
        self.known_ids = set()
        self.has_new_onset = self.must_sound = False
        self.running_pin = None
        self.boot(None)

    def boot(self, memory):
        self.monitor = Monitor(self.new_model(), self.site, memory=memory)
        self.at_s = 0.0
        self.sound = "nothing"
        self.lasted_s = self.unheard_s = self.listened_s = self.standby_s = 0.0
        self.recent = []  # the last second's sounds
        self.is_shelved = self.monitor.state()["alarm_state"] == "shelved"
        if self.running_pin is not None:
            self.tell(self.monitor.note_running_pin(self.running_pin))

    def new_model(self):
        self.versions += 1
        return scripted_pipeline(str(self.versions), self.is_always_at_work, self.counts_items)

    def tell(self, events):
        for event in events:
            payload = checked("event", event.stamp("d", "m", "1", WHEN))
            if event.kind in ("alarm", "flicker"):
                self.open_ids.add(event.alarm_id)
                assert event.kind == "alarm" or event.alarm_id in self.known_ids
                self.known_ids.add(event.alarm_id)
            if event.kind == "alarm":
                self.has_new_onset = False
                self.must_sound = True
                assert FAULTS & set(self.recent) or (event.label == "soot" and "soot" in self.recent), "rule 3"
            elif event.kind == "clear":
                assert self.open_ids <= set(payload["alarm_ids"]) <= self.known_ids
                assert payload["duration_s"] >= 0
                self.open_ids.clear()
            elif event.kind in ("ack", "reset"):
                self.must_sound = False
            elif event.kind in ("shelve", "unshelve"):
                self.is_shelved = event.kind == "shelve"
        return events

    @rule(name=st.sampled_from([*SOUNDS, "nothing"]), seconds=st.sampled_from([0.1, 0.4, 0.9, 1.5, 2.2, 4, 12]))
    def hear(self, name, seconds):
        for _ in range(round(seconds / HOP_S)):
            self.step(name)

    @rule(name=st.sampled_from(sorted(FAULTS)), seconds=st.sampled_from([0.8, 3]))
    def hear_a_fault(self, name, seconds):
        self.hear(name, seconds)

    def step(self, name):
        monitor = self.monitor
        stood = bool(self.monitor.memory.standing)
        self.now_s += HOP_S
        self.lasted_s = self.lasted_s + HOP_S if name == self.sound else HOP_S
        self.sound = name
        self.recent = [*self.recent[-9:], name]
        if name != "nothing":
            self.at_s += HOP_S
            blocks = [ScriptedBlock(SOUNDS[name], self.at_s)]
            for step in monitor.feed(blocks, now_s=self.now_s):
                self.tell(step.events)
            if monitor.prepare_successor(blocks):
                self.tell(monitor.switch(self.now_s))
                self.lasted_s = 0.0
        self.tell(monitor.tick(self.now_s))
        state = monitor.state()
        self.listened_s = 0.0 if state["standby"] or state["suppressed"] else self.listened_s + HOP_S
        self.standby_s = self.standby_s + HOP_S if state["standby"] else 0.0
        self.check_onset(state)
        self.check_ending(stood, state)
        self.check_shows(state)

    def check_onset(self, state):
        outputs = self.monitor.outputs
        heard_s = min(self.lasted_s, self.listened_s)
        if self.sound in FAULTS:
            self.has_new_onset |= self.unheard_s >= 2
            self.unheard_s = 0.0
            if heard_s >= REACTION_S:
                assert outputs.alarms, "rule 1: the pin"
                assert not self.has_new_onset, "rule 1: the event"
        elif self.sound == "soot":  # beyond its limit it is a fault itself
            self.unheard_s = 0.0
            self.has_new_onset = False
            assert outputs.alarms or heard_s < SOOT_LIMIT_S + 1, "rule 5"
        elif self.sound != "nothing":
            self.unheard_s += HOP_S
        if self.must_sound and self.monitor.memory.standing:
            assert outputs.horn != self.is_shelved, "rule 1: the horn"
        assert not (outputs.horn and self.is_shelved)

    def check_ending(self, stood, state):
        if stood and not self.monitor.memory.standing:
            is_switched_off = state["standby"] and set(self.recent[:-2]) <= LIKE_OFF
            assert is_switched_off or {"work", "rest", "idle"} & set(self.recent[-3:]), "rule 2"
        if self.monitor.memory.standing:
            assert self.open_ids, "a subscriber would take the alarm for over"
            assert state["alarm"] == "active"
        if self.sound == "work" and min(self.lasted_s, self.listened_s) >= 3.5:
            assert (self.monitor.memory.standing, self.open_ids, state["health"]) == ([], set(), "ok")

    def check_shows(self, state):
        fault_pin = self.monitor.outputs.fault
        heard_s = min(self.lasted_s, self.listened_s)
        if self.sound in DEAF and heard_s >= 3.5:
            assert fault_pin, "rule 4: a deaf sensor"
            assert state["alarm"] != "normal"
        if self.sound == "talk over the machine" and heard_s >= 3.9:
            assert fault_pin, "rule 4: a covered machine"
        if self.sound == "rest" and heard_s >= 3.9:
            assert fault_pin == (self.is_always_at_work or self.running_pin is True)
        if self.sound in WORK:
            worked_s = min(self.lasted_s, self.standby_s)
            assert fault_pin or worked_s < CONTRADICTED_AFTER_S + 0.7, "rule 4: work in standby"
            assert self.running_pin is False or worked_s < ENDED_AFTER_S + 0.7

    @rule()
    def acknowledge(self):
        self.tell(self.monitor.acknowledge("Kim", WHEN["time"]))
        assert not self.monitor.outputs.horn

    @rule(seconds=st.sampled_from([0, 1, 30]))
    def shelve(self, seconds):
        self.tell(self.monitor.shelve(seconds, "Kim", self.now_s) if seconds else self.monitor.unshelve("Kim"))

    @rule()
    def reset(self):
        self.tell(self.monitor.reset_alarm("Kim", self.now_s))
        assert (self.monitor.memory, self.open_ids) == (Memory(), set())
        self.lasted_s = 0.0

    @rule(seconds=st.sampled_from([0, 2, math.inf]))
    def suppress(self, seconds):
        self.tell(self.monitor.suppress(seconds, "Kim", self.now_s)[1])
        self.listened_s = 0.0

    @rule(is_high=st.booleans())
    def suppress_pin(self, is_high):
        self.monitor.note_suppress_pin(is_high, self.now_s)

    @rule(is_off=st.booleans())
    def standby(self, is_off):
        for event in self.tell(self.monitor.set_standby(is_off, "Kim"))[:1]:
            assert event.details["by"] == "Kim"
        self.listened_s = self.standby_s = 0.0

    @rule(is_high=st.booleans())
    def set_running_pin(self, is_high):
        self.running_pin = is_high
        self.tell(self.monitor.note_running_pin(is_high))
        self.listened_s = self.standby_s = 0.0

    @rule(is_reboot=st.booleans())
    def restart(self, is_reboot):
        before = self.monitor.outputs
        memory = Memory.model_validate_json(self.monitor.memory.model_dump_json())
        self.boot(memory.after_reboot(self.now_s) if is_reboot else memory)
        self.has_new_onset = False
        assert self.monitor.outputs == before._replace(fault=True)

    @rule(outcome=st.sampled_from(["switched", "restored"]))
    def swap_model(self, outcome):
        self.monitor.offer(self.new_model(), outcome)


TestRules = MonitorWithRules.TestCase
# Shrinking takes minutes, so it is for whoever has a failure to study.
TestRules.settings = settings(max_examples=300, stateful_step_count=40, phases=[Phase.generate])
