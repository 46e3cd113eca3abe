"""A `LiveMonitor` on a scripted pipeline, with a clock that moves only when told to, and no process or thread."""

from collections import Counter
from typing import NamedTuple

from edge_app.config.monitor import MonitorConfig
from edge_app.core.monitor import Monitor, Outputs
from edge_app.ipc import messages
from edge_app.realtime.live_monitor import LiveMonitor
from tests.support.schemas import checked
from tests.support.scripted import HOP_S, SOUNDS, ScriptedBlock, scripted_pipeline


class ManualClock:
    """Stands in for the module `time`."""

    def __init__(self):
        self.now_s = 1000.0

    def monotonic(self):
        return self.now_s


class PinsSet(NamedTuple):
    """The pins were set to show this."""

    outputs: Outputs


class LiveRig:
    """Plays the real-time loop's part. `log` has each setting of the pins and each report, in their order."""

    def __init__(self, clock, name="spindle", has_model=True, **settings):
        self.clock = clock
        self.log = []
        self.lost_events = Counter()
        config = MonitorConfig(**{"name": name, "source": "alsa:card", **settings})
        self.levels = dict.fromkeys(config.input_pins.values(), False)
        self.monitor = Monitor(scripted_pipeline() if has_model else None, config)
        self.live = LiveMonitor("mill", config, self.monitor, self, self._set_pins, lambda: {name: self.monitor})
        self._end_s = 0.0

    def send(self, report):
        """As a `Reporter`."""
        if isinstance(report, messages.EventReport):
            checked("event", report.event)
        self.log.append(report)

    def next_block(self, sound, after_gap=False):
        self._end_s = max(self._end_s, self.monitor.at_s) + HOP_S
        return ScriptedBlock(SOUNDS[sound], self._end_s, after_gap)

    def play(self, sound, seconds):
        """In real time, by the rig's clock. With None for `sound`, no input comes."""
        for _ in range(round(seconds / HOP_S)):
            self.clock.now_s += HOP_S
            if sound:
                self.live.take([self.next_block(sound)], self.clock.now_s)
            self.tick()

    def tick(self):
        self.live.tick(self.clock.now_s, self.levels)

    def reports(self, kind):
        return [entry for entry in self.log if isinstance(entry, kind)]

    def events(self, kind=None):
        events = [report.event for report in self.reports(messages.EventReport)]
        return [event for event in events if kind in (None, event["kind"])]

    def kinds(self):
        return [event["kind"] for event in self.events()]

    def states(self):
        return [report.state for report in self.reports(messages.StateReport)]

    @property
    def pins(self):
        """What they were last set to show."""
        return self.reports(PinsSet)[-1].outputs

    def _set_pins(self):
        self.log.append(PinsSet(self.monitor.outputs))
