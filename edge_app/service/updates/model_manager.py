"""Keeps one running monitor on the model that its slots call for, and takes a new one through its probation."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.events import Event
from edge_app.core.payloads import EventPayload, MetricsPayload, StatePayload, UpdateOutcome
from edge_app.ipc.messages import HealthFlag, ModelUpdate
from edge_app.service.updates.probation import AlarmStats, Probation
from edge_app.service.updates.reports import AlarmFigures, ModelReport, ModelStage, Reversion
from edge_app.system.clock import boot_id, timestamp
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from firmware.manifest import Manifest
from firmware.slots import ACTIVE, TRIAL, Slots, Stored
from hw.errors import InputError

News = ModelUpdate | HealthFlag | EventPayload  # the first two for the real-time process, an event for the crew
_STEADY_S = 10.0
log = logging.getLogger(__name__)


class ModelManager:
    """One monitor's models. Safe to call from any thread; its properties and `report` never wait for the disk."""

    def __init__(self, config: DeviceConfig, monitor: MonitorConfig, news: SimpleQueue[News]) -> None:
        self.application = ""  # of the last model, if there is none now
        self.trouble = ""  # why it started without a model
        self.is_new = False  # it started without one, and has never had one
        self._config = config
        self._monitor = monitor
        self._news = news
        self._lock = threading.RLock()
        self._boot = boot_id()
        self._probation: Probation | None = None
        self._metrics: MetricsPayload | None = None
        self._state: StatePayload | None = None
        self._alarm_stats = AlarmStats()
        self._earlier_alarm_stats = AlarmStats()  # of the model before
        self._compared: tuple[AlarmFigures, AlarmFigures] | None = None  # those two, as of the probation
        self._reverted: Reversion | None = None
        self._running = ""  # the version that decides now
        self._manifest: Manifest | None = None  # of what runs, or is about to
        self._manifest_bytes = b""
        self._slot = ACTIVE
        self._report = self._new_report()

    @property
    def has_model(self) -> bool:
        return self._manifest is not None

    @property
    def manifest(self) -> Manifest:
        if self._manifest is None:
            raise InputError(f"monitor '{self._monitor.name}' has no model; flash one")
        return self._manifest

    @property
    def model_version(self) -> str:
        return self._manifest.model_version if self._manifest else ""

    @property
    def is_on_trial(self) -> bool:
        return self._slot == TRIAL

    def start(self, alarming_model: str = "") -> Bundle | None:
        """What to start with, if anything. `alarming_model` is the version whose alarm stood when the device ended."""
        with self._changing():
            try:
                return self._choose_first(alarming_model)
            except (InputError, FirmwareError, OSError, ImportError) as error:
                self.trouble = str(error)
            with suppress(OSError, FirmwareError):
                self.application = self._slots.application
                self.is_new = self._slots.has_never_held_a_model
            return None

    def stop(self) -> None:
        """Note that this run did not end in a crash."""
        with suppress(OSError):
            self._slots.end_run(self._boot)

    def change(self, step: Callable[[Slots], None], outcome: UpdateOutcome, threads: int | None = None) -> None:
        """Whatever a step that fails has left on the disk is what the next start would run, so that runs."""
        with self._changing():
            try:
                step(self._slots)
                self._reverted = None
            finally:
                self._hand_over(self._slots.load(), outcome, threads)

    def revert(self, cause: str, model: str | None = None) -> bool:
        """Whether a model on probation has been given up. With `model`, only that one is."""
        with self._changing():
            if not self.is_on_trial or model not in (None, self.model_version):
                return False
            try:
                self._hand_over(self._give_up(self.model_version, cause), "restored")
            except (InputError, FirmwareError) as error:
                log.error("Model %s should go, since %s, but %s", self.model_version, cause, error)
                return False
            return True

    def take_event(self, event: EventPayload) -> None:
        with self._changing():
            self._alarm_stats.alarms += event["kind"] == "alarm" and "baseline" not in event
            if event["kind"] == "tune" and self._probation is None:
                # The next model is compared at this setting. Alarms on probation count, whatever the crew then sets.
                self._alarm_stats = AlarmStats()
            if event["kind"] != "update":
                return
            if event["outcome"] == "switched":
                self._earlier_alarm_stats = self._alarm_stats
                self._alarm_stats = AlarmStats()
            else:
                self._alarm_stats = self._earlier_alarm_stats
                self._earlier_alarm_stats = AlarmStats()
            self._take_over(event["model"])

    def take_state(self, state: StatePayload) -> None:
        with self._changing():
            if self._state:
                self._alarm_stats.take_state(self._state, state["uptime_s"] - self._state["uptime_s"])
            self._state = state

    def take_metrics(self, metrics: MetricsPayload) -> None:
        with self._changing():
            self._metrics = metrics
            if self._probation is None:
                return
            verdict = self._probation.verdict(metrics)
            if self._config.probation_s - self._probation.left_s >= _STEADY_S:
                with suppress(OSError, FirmwareError):
                    self._slots.forget_power_cuts(self._boot)
            self._compared = (self._earlier_alarm_stats.rounded(), self._alarm_stats.rounded())
            if verdict == "late":
                self.revert("its steps missed their deadline")
            elif verdict == "passed":
                with suppress(OSError, FirmwareError):  # the next metrics try again
                    self.change(Slots.confirm, "restored")
                    self._tell("passed", f"Model {self.model_version} has passed its probation.")

    def report(self) -> ModelReport:
        return self._report

    def stamp(self, event: Event) -> EventPayload:
        """One of the service's own events about this monitor."""
        return event.stamp(
            self._config.device, self._monitor.name, self.model_version, timestamp(), self._monitor.location
        )

    @property
    def is_waiting(self) -> bool:
        return self._running != self.model_version

    @property
    def _slots(self) -> Slots:
        return self._config.slots(self._monitor)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self._report = self._new_report()

    def _new_report(self) -> ModelReport:
        report: ModelReport = {"application": self.application, "model": self.model_version, "stage": self._stage()}
        if self._probation:
            report["probation_left_s"] = round(self._probation.left_s)
        if self._reverted:
            report["reverted"] = self._reverted
        if self._compared:
            report["before"], report["since"] = self._compared
        return report

    def _stage(self) -> ModelStage:
        if self.is_waiting:
            return "waiting"
        return "probation" if self.is_on_trial else "running"

    def _choose_first(self, alarming_model: str) -> Bundle:
        slots = self._slots
        stored = slots.load()
        lost_count = slots.set_aside_damaged(stored.slot)
        if stored.slot == TRIAL and self._has_crashed():
            with suppress(InputError, FirmwareError):  # with nothing to go back to, it is tried again
                stored = self._give_up(stored.bundle.manifest.model_version, "the device crashed while it ran")
        self._config.check_may_run(self._monitor, stored.bundle)
        first = self._still_alarming(stored, alarming_model) or stored
        self._adopt(first)
        self._take_over(self.model_version)
        if first is not stored:
            self._hand_over(stored, "switched")
        if stored.damage:
            damage = next(iter(stored.damage.values()))
            self._tell("fell_back", f"Running the earlier model {self.model_version}. {damage}")
        if lost_count:
            message = "An earlier model was damaged and is set aside, so a rollback cannot go back to it."
            self._announce(Event("loss", 0.0, message, cause="damaged", details={"lost": {"models": lost_count}}))
        return first.bundle

    def _has_crashed(self) -> bool:
        with suppress(OSError):
            return self._slots.has_crashed(self._boot)
        return False

    def _still_alarming(self, stored: Stored, alarming_model: str) -> Stored | None:
        """The model whose alarm a new one was waiting for."""
        if stored.slot != TRIAL or alarming_model in ("", stored.bundle.manifest.model_version):
            return None
        try:
            earlier = self._slots.fallback(TRIAL)
            self._config.check_may_run(self._monitor, earlier.bundle)
        except (InputError, FirmwareError):
            return None
        return earlier if earlier.bundle.manifest.model_version == alarming_model else None

    def _give_up(self, model: str, cause: str) -> Stored:
        fallback = self._slots.fallback(TRIAL)
        self._config.check_may_run(self._monitor, fallback.bundle)
        with suppress(OSError):  # a card that has turned read-only must not keep a bad model running
            self._slots.drop_trial()
        self._reverted = {"model": model, "cause": cause}
        self._running = self._running or model
        back_to = fallback.bundle.manifest.model_version
        self._tell("reverted", f"Model {model} is withdrawn, since {cause}. Going back to {back_to}.")
        return fallback

    def _hand_over(self, stored: Stored, outcome: UpdateOutcome, threads: int | None = None) -> None:
        is_other = stored.bundle.manifest_bytes != self._manifest_bytes
        self._adopt(stored)
        if is_other:
            self._probation = None
            self._compared = None
            self._take_over(self._running)
            self._news.put(ModelUpdate(self._monitor.name, stored.bundle, outcome, threads))

    def _adopt(self, stored: Stored) -> None:
        self._manifest = stored.bundle.manifest
        self._manifest_bytes = stored.bundle.manifest_bytes
        self._slot = stored.slot
        self.application = self._manifest.application
        self._news.put(HealthFlag(self._monitor.name, "damaged_model", bool(stored.damage)))
        with suppress(OSError):
            self._slots.note_application(self.application)
        if not self.is_on_trial:
            self._probation = None

    def _take_over(self, model: str) -> None:
        self._running = model
        if self.is_on_trial and not self.is_waiting:
            self._probation = Probation(self._config.probation_s, self._metrics)
            with suppress(OSError):  # the service still sees the real-time process die
                self._slots.begin_run(self._boot)

    def _tell(self, outcome: UpdateOutcome, message: str) -> None:
        self._announce(Event("update", 0.0, message, details={"outcome": outcome}))

    def _announce(self, event: Event) -> None:
        self._news.put(
            event.stamp(self._config.device, self._monitor.name, self._running, timestamp(), self._monitor.location)
        )
