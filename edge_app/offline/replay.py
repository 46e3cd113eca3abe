"""Plays recordings through monitors at full speed. The `replay` command and the Python API are both built on it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from edge_app.config.monitor import MonitorConfig
from edge_app.core.baseline.confirmation import limit_of
from edge_app.core.baseline.observer import BANDS_HZ
from edge_app.core.baseline.record import Baseline
from edge_app.core.baseline.watch import Observed
from edge_app.core.events import Event
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import FoundRecording
from edge_app.core.listener import listener_for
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
QUICKEST_ALARM_S = 5.0  # of a baseline: its first window, and the confirmation
_NAME_WITHOUT_MODEL = "sound"
log = logging.getLogger(__name__)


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
    observed: Observed | None = None  # twice a second, where there is a baseline


class Replayer:
    """Monitors that run one model, a baseline or both on one input. It never learns.

    Each takes its own channel, and starts afresh with each recording.
    """

    def __init__(
        self,
        bundle: Bundle | None,
        sites: Mapping[str, Site] | None = None,
        device_name: str = "replay",
        baseline: Baseline | None = None,
    ) -> None:
        """Without `sites`, there is one monitor with the default settings, named after the application."""
        self.manifest = bundle.manifest if bundle else None
        self.baseline = baseline
        sites = sites or {self.manifest.application if self.manifest else _NAME_WITHOUT_MODEL: DEFAULT_SITE}
        self.monitors = {
            name: Monitor(bundle or listener_for(site), site, baseline=baseline) for name, site in sites.items()
        }
        self._has_warned_of_rate = False
        self._sites = sites
        self._device_name = device_name
        # If a recording has the highest channel, it has them all.
        widest = max(sites, key=lambda name: sites[name].channel or 0)
        self._site = sites[widest]
        self._application = self.monitors[widest].application

    @classmethod
    def for_device(
        cls, bundle: Bundle | None, device_name: str, configs: Sequence[MonitorConfig], baseline: Baseline | None
    ) -> "Replayer":
        """With the names and settings that device.toml gives."""
        for config in configs:
            if bundle:
                config.check_fits(bundle)
            elif listener_for(config, config.source) is None:
                raise InputError(f"monitor '{config.name}' has no microphone, and a baseline is of sound")
        return cls(bundle, {config.name: config for config in configs}, device_name, baseline)

    @property
    def position_s(self) -> float:
        """How far the newest recording has been played."""
        return max(monitor.at_s for monitor in self.monitors.values())

    @property
    def rules(self) -> dict[str, AlarmRule]:
        """By monitor: the bundle's rule, as that monitor's dial changes it. Empty without a model."""
        return {name: monitor.pipeline.rule for name, monitor in self.monitors.items() if monitor.pipeline}

    @property
    def distance_limits(self) -> dict[str, float]:
        """By monitor: the distance beyond which sound is unusual. Empty without a baseline."""
        return {name: limit_of(monitor.dial) for name, monitor in self.monitors.items() if self.baseline}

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
                        observed = step.observed if self.baseline else None
                        if observed:
                            self._warn_of_low_rate(observed)
                        yield ReplayStep(name, step.at_s, decision, events, monitor.memory.standing, observed)

    def payloads(self, step: ReplayStep) -> list[EventPayload]:
        """A step's events as a device would send them."""
        version = self.monitors[step.monitor].model_version
        location = self._sites[step.monitor].location
        return [event.stamp(self._device_name, step.monitor, version, timestamp(), location) for event in step.events]

    def _warn_of_low_rate(self, observed: Observed) -> None:
        bands = len(observed.observation.steady_db)
        if self.baseline and bands < self.baseline.bands and not self._has_warned_of_rate:
            self._has_warned_of_rate = True
            log.warning(
                "A recording's rate carries sound only up to %.0f Hz. The baseline goes up to %.0f Hz, "
                "so a change between the two is not noticed.",
                BANDS_HZ[bands - 1],
                self.baseline.top_hz,
            )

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
