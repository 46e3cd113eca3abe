"""Plays recordings through monitors at full speed. The `replay` command and the Python API are both built on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from edge_app.config.monitor import MonitorConfig
from edge_app.core.events import Event
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import FoundRecording
from edge_app.core.monitor import Monitor
from edge_app.core.neighbours import located
from edge_app.core.payloads import EventPayload
from edge_app.core.site import DEFAULT_SITE, Site
from edge_app.system.clock import timestamp
from firmware.bundle import Bundle
from firmware.manifest import Q15_ONE, AlarmRule
from hw.errors import InputError
from hw.source import Block, FileSeries, Source

READ_ERRORS = (InputError, OSError)


class Decision(NamedTuple):
    """What the model and the alarm rule made of one window, frame or item."""

    scores_q15: Q15  # one for each label, before smoothing
    alarm_score: float  # what the alarm rule compared with its thresholds, from 0 to 1
    fault: str  # the one with the largest part in that score
    is_smoothed: bool  # false if each decision is judged alone


class ReplayStep(NamedTuple):
    """One monitor's step, and the state that it left."""

    monitor: str
    at_s: float
    decision: Decision | None  # None if there was nothing to judge
    events: list[Event]
    standing: Sequence[str]  # the labels in alarm


class Replayer:
    """Monitors that run one model on one input. Each takes its own channel, and starts afresh with each recording."""

    def __init__(self, bundle: Bundle, sites: Mapping[str, Site] | None = None, device_name: str = "replay") -> None:
        """Without `sites`, there is one monitor with the default settings, named after the application."""
        self.manifest = bundle.manifest
        sites = sites or {self.manifest.application: DEFAULT_SITE}
        self.monitors = {name: Monitor(bundle, site) for name, site in sites.items()}
        self._sites = sites
        self._device_name = device_name
        # If a recording has the highest channel, it has them all.
        widest = max(sites, key=lambda name: sites[name].channel or 0)
        self._site = sites[widest]
        self._application = self.monitors[widest].application

    @classmethod
    def for_device(cls, bundle: Bundle, device_name: str, configs: Sequence[MonitorConfig]) -> "Replayer":
        """With the names and settings that device.toml gives."""
        for config in configs:
            config.check_fits(bundle)
        return cls(bundle, {config.name: config for config in configs}, device_name)

    @property
    def position_s(self) -> float:
        """How far the newest recording has been played."""
        return max(monitor.at_s for monitor in self.monitors.values())

    @property
    def rules(self) -> dict[str, AlarmRule]:
        """By monitor: the bundle's rule, as that monitor's dial changes it."""
        return {name: monitor.running_pipeline.rule for name, monitor in self.monitors.items()}

    def recording_at(self, path: Path) -> FoundRecording:
        return self._application.recording_at(path, self._site)

    def find_recordings(self, folder: Path, files: Sequence[Path]) -> list[FoundRecording]:
        """`files` are all that lie below the folder, in the order in which to play them."""
        return self._application.find_recordings(folder, files, self._site)

    def open_array(self, values: Any, rate_hz: float | None) -> Source[Block]:
        return self._application.open_array(values, rate_hz)

    def play(
        self, source: Source[Block], on_bad_file: Callable[[Exception], None] | None = None
    ) -> Iterator[ReplayStep]:
        """Play a source to its end, and close it.

        With `on_bad_file`, an error in reading is passed to it and not raised. The recording then ends, unless it
        is made of several files and has more.
        """
        for monitor in self.monitors.values():
            monitor.reset()
        with closing(source):
            for block in _blocks(source, on_bad_file):
                for name, monitor in self.monitors.items():
                    for step in monitor.feed([block]):
                        decision = None if step.scores_q15 is None else self._decision(monitor, step.scores_q15)
                        events = [located(event, name, self.monitors) for event in step.events]
                        yield ReplayStep(name, step.at_s, decision, events, monitor.memory.standing)

    def payloads(self, step: ReplayStep) -> list[EventPayload]:
        """A step's events as a device would send them."""
        version = self.manifest.model_version
        location = self._sites[step.monitor].location
        return [event.stamp(self._device_name, step.monitor, version, timestamp(), location) for event in step.events]

    def _decision(self, monitor: Monitor, output_q15: Q15) -> Decision:
        pipeline = monitor.running_pipeline
        fault, score_q15, is_smoothed = pipeline.fault_score_q15(output_q15)
        return Decision(pipeline.judge.label_scores_q15(output_q15), score_q15 / Q15_ONE, fault, is_smoothed)


def _blocks(source: Source[Block], on_bad_file: Callable[[Exception], None] | None) -> Iterator[Block]:
    while True:
        try:
            block = source.read()
        except READ_ERRORS as error:
            if on_bad_file is None:
                raise
            on_bad_file(error)
            if isinstance(source, FileSeries):
                continue
            return
        if block is None:
            return
        yield block
