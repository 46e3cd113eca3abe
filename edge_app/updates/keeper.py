"""Keeps one running monitor on the model that its slots call for, and takes a new one through its probation."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from edge_app.clock import Clock, boot_id
from edge_app.config import DeviceConfig, MonitorConfig
from edge_app.events import Event, Payload
from edge_app.link import Concern, Update
from edge_app.updates.probation import Conduct, Probation
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from firmware.manifest import Manifest
from firmware.slots import ACTIVE, TRIAL, Slots, Stored

News = Update | Concern | Payload  # the first two for the real-time process, an event for the crew
_STEADY_S = 10.0
log = logging.getLogger(__name__)


class Keeper:
    """Safe to call from any thread."""

    manifest: Manifest  # from the start on

    def __init__(self, config: DeviceConfig, monitor: MonitorConfig, news: SimpleQueue[News]) -> None:
        self._config, self._monitor, self._news = config, monitor, news
        self._lock, self._boot = threading.RLock(), boot_id()
        self._probation: Probation | None = None
        self._metrics: Payload = {}
        self._state: Payload = {}
        self._before, self._conduct, self._compared = Conduct(), Conduct(), Payload()
        self._reverted: Payload | None = None
        self._running = ""
        self._manifest_bytes, self._slot = b"", ACTIVE  # of what runs, or is about to

    @property
    def is_on_trial(self) -> bool:
        return self._slot == TRIAL

    def start(self) -> Bundle:
        stored = (slots := self._slots).load()
        if stored.slot == TRIAL and slots.has_crashed(self._boot):
            with suppress(FirmwareError):  # with nothing to go back to, it is tried again
                stored = self._give_up(stored.bundle.manifest.model_version, "the device crashed while it ran")
        self._config.check_may_run(self._monitor, stored.bundle)
        self._adopt(stored)
        self._take_over(self._model)
        if stored.damage:
            self._tell("fell_back", f"Running the earlier model {self._model}. {next(iter(stored.damage.values()))}")
        return stored.bundle

    def stop(self) -> None:
        """In good order."""
        with self._lock, suppress(OSError):
            self._slots.end_run(self._boot)

    def change(self, step: Callable[[Slots], None], outcome: str, threads: int | None = None) -> None:
        """Whatever a step that fails has left on the disk is what the next start would run, so that runs."""
        with self._lock:
            try:
                step(self._slots)
                self._reverted = None
            finally:
                self._hand_over(self._slots.load(), outcome, threads)

    def revert(self, cause: str, model: str | None = None) -> bool:
        """Whether a model on probation has been given up. With `model`, only that one is."""
        with self._lock:
            if not self.is_on_trial or model not in (None, self._model):
                return False
            try:
                self._hand_over(self._give_up(self._model, cause), "restored")
            except FirmwareError as error:
                log.error("Model %s should go, since %s, but %s", self._model, cause, error)
                return False
            return True

    def take_event(self, event: Payload) -> None:
        with self._lock:
            self._conduct.alarms += event["kind"] == "alarm"
            if event["kind"] == "update":
                is_new = event["outcome"] == "switched"
                self._before, self._conduct = (self._conduct, Conduct()) if is_new else (Conduct(), self._before)
                self._take_over(event["model"])

    def take_state(self, state: Payload) -> None:
        with self._lock:
            if self._state:
                self._conduct.take_state(self._state, state["uptime_s"] - self._state["uptime_s"])
            self._state = state

    def take_metrics(self, metrics: Payload) -> None:
        with self._lock:
            self._metrics = metrics
            if self._probation is None:
                return
            verdict = self._probation.verdict(metrics)
            if self._config.probation_s - self._probation.left_s >= _STEADY_S:
                with suppress(OSError, FirmwareError):
                    self._slots.excuse_power_cuts(self._boot)
            self._compared = {"before": self._before.rounded(), "since": self._conduct.rounded()}
            if verdict == "late":
                self.revert("its steps missed their deadline")
            elif verdict == "passed":
                with suppress(OSError, FirmwareError):  # the next metrics try again
                    self.change(Slots.confirm, "restored")
                    self._tell("passed", f"Model {self._model} has passed its probation.")

    def report(self) -> Payload:
        with self._lock:
            stage = "waiting" if self._is_waiting else "probation" if self.is_on_trial else "running"
            return {
                "application": self.manifest.application,
                "model": self._model,
                "stage": stage,
                **({"probation_left_s": round(self._probation.left_s)} if self._probation else {}),
                **({"reverted": self._reverted} if self._reverted else {}),
                **self._compared,
            }

    @property
    def _model(self) -> str:
        return self.manifest.model_version

    @property
    def _is_waiting(self) -> bool:
        return self._running != self._model

    @property
    def _slots(self) -> Slots:
        return self._config.slots(self._monitor)

    def _give_up(self, model: str, cause: str) -> Stored:
        fallback = self._slots.fallback(TRIAL)
        with suppress(OSError):  # a card that has turned read-only must not keep a bad model running
            self._slots.drop_trial()
        self._reverted, self._running = {"model": model, "cause": cause}, self._running or model
        back_to = fallback.bundle.manifest.model_version
        self._tell("reverted", f"Model {model} is withdrawn, since {cause}. Going back to {back_to}.")
        return fallback

    def _hand_over(self, stored: Stored, outcome: str, threads: int | None = None) -> None:
        is_other = stored.bundle.manifest_bytes != self._manifest_bytes
        self._adopt(stored)
        if is_other:
            self._probation, self._compared = None, {}
            self._take_over(self._running)
            self._news.put(Update(self._monitor.name, stored.bundle, outcome, threads))

    def _adopt(self, stored: Stored) -> None:
        self.manifest, self._manifest_bytes, self._slot = (
            stored.bundle.manifest,
            stored.bundle.manifest_bytes,
            stored.slot,
        )
        self._news.put(Concern(self._monitor.name, "damaged_model", bool(stored.damage)))
        if self.is_on_trial:
            with suppress(OSError):  # the service still sees the real-time process die
                self._slots.begin_run(self._boot)
        else:
            self._probation = None

    def _take_over(self, model: str) -> None:
        self._running = model
        if self.is_on_trial and not self._is_waiting:
            self._probation = Probation(self._config.probation_s, self._metrics)

    def _tell(self, outcome: str, message: str) -> None:
        event = Event("update", 0.0, message, details={"outcome": outcome})
        self._news.put(event.stamp(self._config.device, self._monitor.name, self._running, Clock().now()))
