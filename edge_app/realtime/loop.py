"""The real-time process: it reads, decides and sets pins, and waits for nothing else."""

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
from edge_app.core.events import Payload
from edge_app.core.monitor import Monitor
from edge_app.core.pipeline import Pipeline
from edge_app.ipc.commands import Command, refusal
from edge_app.ipc.messages import FaultPinSet, HealthFlag, Heartbeat, Report, Reporter, StreamRequest, Update
from edge_app.offline.autotune import Tuner
from edge_app.realtime.command_handlers import carry_out
from edge_app.realtime.input_pins import InputPins
from edge_app.realtime.live_monitor import LiveMonitor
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
_TURN_S = 0.001
_BEAT_S = 0.5  # half the heartbeat's period
_SERVICE_STALLED_S = 10.0
log = logging.getLogger(__name__)


class _Loaded(NamedTuple):
    monitor: str
    pipeline: Pipeline | None
    outcome: str


class Start(NamedTuple):
    """What a monitor begins with."""

    bundle: Bundle | None
    memory: Memory
    trouble: str  # why it has no bundle


def run_realtime(
    config: DeviceConfig, starts: Mapping[str, Start], pins: PinWriter, connection: Connection, stop: threading.Event
) -> None:
    """The caller has SIGINT and SIGTERM set `stop`."""
    sys.setswitchinterval(_TURN_S)
    with logging_in_background(), closing(Reporter(connection)) as reporter:
        raise_priority()
        try:
            with (
                closing(
                    OutputPins(config, pins, lambda pin, high: reporter.send(Report("pin", pin, high)))
                ) as output_pins,
                closing(InputPins(config.gpio.driver, config.input_pins, config.gpio.ack_pin)) as input_pins,
            ):
                loop = Loop(config, starts, output_pins, input_pins, reporter)
                threading.Thread(target=loop.obey, args=(connection, stop), name="commands", daemon=True).start()
                gc.freeze()  # a full collection then has next to nothing to walk
                loop.run(stop)
        except (InputError, FirmwareError, OSError, ModuleNotFoundError) as error:
            reporter.send(Report("fatal", "", error))


class Loop:
    def __init__(
        self,
        config: DeviceConfig,
        starts: Mapping[str, Start],
        output_pins: OutputPins,
        input_pins: InputPins,
        reporter: Reporter,
    ) -> None:
        self._config, self._output_pins, self._input_pins, self._reporter = config, output_pins, input_pins, reporter
        self._requests: SimpleQueue[Command | HealthFlag | StreamRequest | Heartbeat | FaultPinSet | _Loaded] = (
            SimpleQueue()
        )
        self._ticked_at_s = self._next_beat_s = 0.0
        self._beat = False
        self._unanswered_beats = 0
        self._tuner = Tuner(config.monitor, {name: start.bundle for name, start in starts.items() if start.bundle})
        self._live_monitors: dict[str, LiveMonitor] = {}
        self._troubles: dict[str, str] = {}
        for each in config.monitor:
            bundle, memory, self._troubles[each.name] = starts[each.name]
            pipeline = self._load(each.name, bundle) if bundle else None
            monitor = Monitor(pipeline, each, memory=memory, suppress_limit_s=each.suppress_limit_s)
            self._live_monitors[each.name] = LiveMonitor(
                config.device, each, monitor, reporter, self._set_pins, self._monitors
            )
        self._sources = Sources(list(self._live_monitors.values()))

    def run(self, stop: threading.Event) -> None:
        for name, live in self._live_monitors.items():
            if live.monitor.pipeline is None:
                live.tell(live.monitor.fail("no_model", self._troubles[name]))
        self._tick(time.monotonic())  # a restored alarm and a machine that is off show before any input
        for each in self._config.monitor:
            self._sources.open(each.source)
        while not (self._sources.have_ended or stop.is_set()):
            self._sources.deliver(_TICK_S)
            self._set_pins()
            # Not for every block: sixteen cards deliver hundreds a second.
            if (now_s := time.monotonic()) - self._ticked_at_s >= _TICK_S / 2:
                self._tick(now_s)
        for live in self._live_monitors.values():
            live.stop()
        if self._sources.have_ended and self._sources.unusable:
            raise next(iter(self._sources.unusable.values()))

    def obey(self, connection: Connection, stop: threading.Event) -> None:
        """Load new models off the loop's thread. Stop when asked to, or when the service has gone."""
        try:
            with suppress(EOFError, OSError):
                for request in iter(connection.recv, None):
                    self._requests.put(self._prepared(request) if isinstance(request, Update) else request)
        finally:
            stop.set()

    def _prepared(self, update: Update) -> _Loaded:
        # A step gives the interpreter up dozens of times, and would wait a whole turn of this thread's for each.
        sys.setswitchinterval(_TURN_S / 20)
        try:
            self._tuner.replace(update.monitor, update.bundle, update.threads)
            return _Loaded(update.monitor, self._load(update.monitor, update.bundle), update.outcome)
        finally:
            sys.setswitchinterval(_TURN_S)

    def _load(self, name: str, bundle: Bundle) -> Pipeline | None:
        try:
            return self._tuner.pipeline(name)
        except Exception as error:
            self._troubles[name] = str(error)
            self._reporter.send(Report("unfit", name, (bundle.manifest.model_version, str(error))))
            return None

    def _tick(self, now_s: float) -> None:
        self._ticked_at_s = now_s
        while not self._requests.empty():
            match self._requests.get():
                case Command() as command:
                    self._reporter.send(Report("reply", "", self._carry_out(command, now_s)))
                case HealthFlag(monitor, cause, holds):
                    self._live_monitors[monitor].health_flags[cause] = holds
                case StreamRequest() as request:
                    self._live_monitors[request.monitor].live_feed.request = request
                case Heartbeat():
                    self._unanswered_beats = 0
                case FaultPinSet():
                    self._output_pins.note_fault_pin_set()
                case _Loaded() as loaded:
                    self._offer(loaded, now_s)
        levels = self._input_pins.poll(now_s)
        for live in self._live_monitors.values():
            if self._input_pins.was_pressed:
                live.acknowledge("the button")
            live.health_flags["service_stalled"] = self._unanswered_beats > _SERVICE_STALLED_S / _BEAT_S
            live.tick(now_s, levels)
        # The heartbeat and systemd's watchdog both prove that this loop turns, and nothing else.
        if now_s >= self._next_beat_s:
            self._beat = not self._beat
            self._next_beat_s = max(self._next_beat_s, now_s - _BEAT_S / 2) + _BEAT_S
            self._unanswered_beats += 1
            self._reporter.send(Report("beat", "", None))
            feed_watchdog()
        self._set_pins()

    def _carry_out(self, command: Command, now_s: float) -> Payload:
        try:
            live_monitors = [self._live_monitors[each.name] for each in self._config.match_monitors(command.monitor)]
            return carry_out(command, live_monitors, now_s)
        except Exception as error:
            log.exception("The command %s failed; monitoring goes on", command.command)
            return refusal(command.id, f"the command failed in the device ({error!r})")

    def _offer(self, loaded: _Loaded, now_s: float) -> None:
        live = self._live_monitors[loaded.monitor]
        monitor, url = live.monitor, live.config.source
        monitor.offer(loaded.pipeline, loaded.outcome)
        if monitor.successor and (monitor.pipeline is None or url in self._sources.unusable):
            live.tell(monitor.switch(now_s))  # nothing is being judged, so there is nothing to wait for
            self._sources.open(url)

    def _set_pins(self) -> None:
        outputs = {name: live.monitor.outputs for name, live in self._live_monitors.items()}
        self._output_pins.show(outputs, self._beat, time.monotonic())

    def _monitors(self) -> dict[str, Monitor]:
        return {name: live.monitor for name, live in self._live_monitors.items()}
