"""The real-time process's loop: it reads, decides and sets pins, and waits for nothing else."""

import gc
import logging
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NamedTuple

from edge_app.config.device import DeviceConfig
from edge_app.core.alarm_memory import Memory
from edge_app.core.baseline.diagnosis import Diagnoser
from edge_app.core.baseline.record import Baseline
from edge_app.core.commands import MonitorCommand
from edge_app.core.dial import Dial
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor
from edge_app.core.payloads import Reply
from edge_app.ipc import messages
from edge_app.ipc.commands import refusal
from edge_app.ipc.sender import Reporter
from edge_app.realtime.command_handlers import carry_out
from edge_app.realtime.input_pins import InputPins
from edge_app.realtime.live_monitor import LiveMonitor
from edge_app.realtime.model_loader import SWITCH_INTERVAL_S, LoadedModel, ModelLoader
from edge_app.realtime.output_pins import OutputPins
from edge_app.realtime.priority import raise_priority
from edge_app.realtime.sources import Sources
from edge_app.realtime.watchdog import feed_watchdog
from edge_app.system.line_writer import logging_in_background
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import InputError
from hw.gpio import PinWriter

_TICK_S = 0.05
_BEAT_S = 0.5  # half the heartbeat's period
_SERVICE_STALLED_S = 10.0
log = logging.getLogger(__name__)


class Start(NamedTuple):
    """What a monitor begins with."""

    bundle: Bundle | None
    memory: Memory
    trouble: str  # why it has no bundle
    dial: Dial
    baseline: Baseline | None = None
    is_new: bool = False  # it has never had a model, so it listens without one
    waits_for_flash: bool = False  # even after its file has ended


class _LoadedBaseline(NamedTuple):
    monitor: str
    baseline: Baseline | None
    diagnoser: Diagnoser | None  # made beside the loop, since it takes milliseconds


def run_realtime(
    config: DeviceConfig, starts: Mapping[str, Start], pins: PinWriter, connection: Connection, stop: threading.Event
) -> None:
    """The process's whole life. The caller has SIGINT and SIGTERM set `stop`."""
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with logging_in_background(), closing(Reporter(connection)) as reporter:
        raise_priority()

        def report_pin(pin: str, is_high: bool) -> None:
            reporter.send(messages.PinReport(pin, is_high))

        try:
            with (
                closing(OutputPins(config, pins, report_pin)) as output_pins,
                closing(InputPins(config.gpio.driver, config.input_pins, config.gpio.ack_pin)) as input_pins,
            ):
                loop = Loop(config, starts, output_pins, input_pins, reporter)
                threading.Thread(target=loop.receive, args=(connection, stop), name="commands", daemon=True).start()
                gc.freeze()  # a full collection then has next to nothing to walk
                loop.run(stop)
        except (InputError, FirmwareError, OSError, ModuleNotFoundError) as error:
            reporter.send(messages.FatalError(error))


class Loop:
    """Drives all of a device's monitors on one thread."""

    def __init__(
        self,
        config: DeviceConfig,
        starts: Mapping[str, Start],
        output_pins: OutputPins,
        input_pins: InputPins,
        reporter: Reporter,
    ) -> None:
        self._config = config
        self._starts = starts
        self._output_pins = output_pins
        self._input_pins = input_pins
        self._reporter = reporter
        self._requests: SimpleQueue[messages.Request | LoadedModel | _LoadedBaseline] = SimpleQueue()
        self._ticked_at_s = 0.0
        self._next_beat_s = 0.0
        self._is_beat_high = False
        self._unanswered_beats = 0
        bundles = {name: start.bundle for name, start in starts.items() if start.bundle}
        self._loader = ModelLoader(config.monitor, bundles, reporter)
        self._live_monitors: dict[str, LiveMonitor] = {}
        for each in config.monitor:
            start = starts[each.name]
            pipeline = self._loader.load(each.name, start.bundle) if start.bundle else None
            intake = listener_for(each, each.source) if start.is_new else pipeline
            monitor = Monitor(intake, each, memory=start.memory, dial=start.dial, baseline=start.baseline)
            live = LiveMonitor(config.device, each, monitor, reporter, self._set_pins, self._monitors)
            self._live_monitors[each.name] = live
        self._sources = Sources(list(self._live_monitors.values()))

    def run(self, stop: threading.Event) -> None:
        """Until every source has ended, or `stop` is set."""
        for name, live in self._live_monitors.items():
            if live.monitor.intake is None:
                cause = self._loader.errors.get(name, self._starts[name].trouble)
                live.report(live.monitor.fail("no_model", cause))
        self._tick(time.monotonic())  # a restored alarm and a machine that is off show before any input
        for each in self._config.monitor:
            self._sources.open(each.source)
        while not (self._has_ended or stop.is_set()):
            self._sources.deliver(_TICK_S)
            self._set_pins()
            now_s = time.monotonic()
            if now_s - self._ticked_at_s >= _TICK_S / 2:  # not for every block: sixteen cards deliver hundreds a second
                self._tick(now_s)
        for live in self._live_monitors.values():
            live.stop()
        if self._sources.have_ended and self._sources.unusable:
            raise next(iter(self._sources.unusable.values()))

    def receive(self, connection: Connection, stop: threading.Event) -> None:
        """Queue the service's requests for the loop, until it asks to stop or has gone. Models are loaded here."""
        try:
            with suppress(EOFError, OSError):
                for request in iter(connection.recv, messages.Stop()):
                    if isinstance(request, messages.ModelUpdate):
                        request = self._loader.load_update(request)
                    elif isinstance(request, messages.BaselineUpdate):
                        request = self._load_baseline(request)
                    self._requests.put(request)
        finally:
            stop.set()

    @property
    def _has_ended(self) -> bool:
        if not self._sources.have_ended:
            return False
        monitors = self._monitors()
        is_monitoring = any(each.pipeline or each.baseline_watch.raises_alarms for each in monitors.values())
        return is_monitoring or not any(start.waits_for_flash for start in self._starts.values())

    def _load_baseline(self, update: messages.BaselineUpdate) -> _LoadedBaseline:
        newest = self._live_monitors[update.monitor].monitor.baseline_watch.newest
        diagnoser = None
        if update.baseline and newest:
            diagnoser = Diagnoser(update.baseline, len(newest.observation.steady_db))
        return _LoadedBaseline(update.monitor, update.baseline, diagnoser)

    def _tick(self, now_s: float) -> None:
        self._ticked_at_s = now_s
        while not self._requests.empty():
            self._handle(self._requests.get(), now_s)
        levels = self._input_pins.poll(now_s)
        for live in self._live_monitors.values():
            if self._input_pins.was_pressed:
                live.acknowledge("the button")
            live.health_flags["service_stalled"] = self._unanswered_beats > _SERVICE_STALLED_S / _BEAT_S
            live.tick(now_s, levels)
        if now_s >= self._next_beat_s:
            self._beat(now_s)
        self._set_pins()

    def _beat(self, now_s: float) -> None:
        """The heartbeat pin and systemd's watchdog both prove that this loop turns, and nothing else."""
        self._is_beat_high = not self._is_beat_high
        self._next_beat_s = max(self._next_beat_s, now_s - _BEAT_S / 2) + _BEAT_S
        self._unanswered_beats += 1
        self._reporter.send(messages.Heartbeat())
        feed_watchdog()

    def _handle(self, request: messages.Request | LoadedModel | _LoadedBaseline, now_s: float) -> None:
        match request:
            case MonitorCommand():
                self._reporter.send(messages.ReplyReport(self._carry_out(request, now_s)))
            case messages.HealthFlag():
                self._live_monitors[request.monitor].health_flags[request.cause] = request.holds
            case messages.StreamRequest():
                self._live_monitors[request.monitor].live_feed.request = request
            case messages.Heartbeat():
                self._unanswered_beats = 0
            case messages.FaultPinSet():
                self._output_pins.note_fault_pin_set()
            case _LoadedBaseline():
                self._live_monitors[request.monitor].learner.use(request.baseline, request.diagnoser)
            case LoadedModel():
                self._offer(request, now_s)

    def _carry_out(self, command: MonitorCommand, now_s: float) -> Reply:
        try:
            targets = [self._live_monitors[each.name] for each in self._config.match_monitors(command.monitor)]
            return carry_out(command, targets, now_s)
        except Exception as error:
            log.exception("The command %s failed; monitoring goes on", command.command)
            return refusal(command.id, f"the command failed in the device ({error!r})")

    def _offer(self, loaded: LoadedModel, now_s: float) -> None:
        live = self._live_monitors[loaded.monitor]
        monitor = live.monitor
        monitor.offer(loaded.pipeline, loaded.outcome)
        is_idle = monitor.pipeline is None or live.config.source in self._sources.unusable
        if monitor.successor and is_idle:  # nothing is being judged, so there is nothing to wait for
            live.report(monitor.switch(now_s))
            self._sources.open(live.config.source)

    def _set_pins(self) -> None:
        outputs = {name: live.monitor.outputs for name, live in self._live_monitors.items()}
        self._output_pins.show(outputs, self._is_beat_high, time.monotonic())

    def _monitors(self) -> dict[str, Monitor]:
        return {name: live.monitor for name, live in self._live_monitors.items()}
