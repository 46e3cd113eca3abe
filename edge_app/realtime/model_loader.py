"""Loads a monitor's model, with the threads and hop that suit this board."""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edge_app.config.monitor import MonitorConfig
from edge_app.core.payloads import UpdateOutcome
from edge_app.core.pipeline import Pipeline
from edge_app.ipc.messages import ModelUpdate, UnfitModel
from edge_app.ipc.sender import Reporter
from edge_app.offline.autotune import Tuner
from firmware.bundle import Bundle

SWITCH_INTERVAL_S = 0.001  # how long another thread may hold the interpreter


class LoadedModel(NamedTuple):
    """A model update that is ready for the loop to offer to its monitor."""

    monitor: str
    pipeline: Pipeline | None  # None if it did not load
    outcome: UpdateOutcome


class ModelLoader:
    """Makes pipelines from bundles, and tells the service of one that does not run here."""

    def __init__(self, configs: Sequence[MonitorConfig], bundles: Mapping[str, Bundle], reporter: Reporter) -> None:
        self._tuner = Tuner(configs, bundles)
        self._reporter = reporter
        self.errors: dict[str, str] = {}  # by monitor

    def load(self, monitor: str, bundle: Bundle) -> Pipeline | None:
        try:
            return self._tuner.pipeline(monitor)
        except Exception as error:
            self.errors[monitor] = str(error)
            self._reporter.send(UnfitModel(monitor, bundle.manifest.model_version, str(error)))
            return None

    def load_update(self, update: ModelUpdate) -> LoadedModel:
        """For a thread beside the loop's."""
        # A step gives the interpreter up dozens of times, and would wait a whole interval for it each time.
        sys.setswitchinterval(SWITCH_INTERVAL_S / 20)
        try:
            self._tuner.replace(update.monitor, update.bundle, update.threads)
            return LoadedModel(update.monitor, self.load(update.monitor, update.bundle), update.outcome)
        finally:
            sys.setswitchinterval(SWITCH_INTERVAL_S)
