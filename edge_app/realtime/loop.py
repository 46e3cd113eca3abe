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
from edge_app.ipc.messages import Concern, FaultPinSet, Heartbeat, Report, Reporter, Update, Wish
from edge_app.offline.autotune import Tuner
from edge_app.realtime.command_handlers import carry_out
from edge_app.realtime.input_pins import Contacts
from edge_app.realtime.live_monitor import Station
from edge_app.realtime.output_pins import Panel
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
                closing(Panel(config, pins, lambda pin, high: reporter.send(Report("pin", pin, high)))) as panel,
                closing(Contacts(config.gpio.driver, config.input_pins, config.gpio.ack_pin)) as contacts,
            ):
                loop = Loop(config, starts, panel, contacts, reporter)
                threading.Thread(target=loop.obey, args=(connection, stop), name="commands", daemon=True).start()
                gc.freeze()  # a full collection then has next to nothing to walk
                loop.run(stop)
        except (InputError, FirmwareError, OSError, ModuleNotFoundError) as error:
            reporter.send(Report("fatal", "", error))


class Loop:
    def __init__(
        self, config: DeviceConfig, starts: Mapping[str, Start], panel: Panel, contacts: Contacts, reporter: Reporter
    ) -> None:
        self._config, self._panel, self._contacts, self._reporter = config, panel, contacts, reporter
        self._orders: SimpleQueue[Command | Concern | Wish | Heartbeat | FaultPinSet | _Loaded] = SimpleQueue()
        self._ticked_at_s = self._next_beat_s = 0.0
        self._beat = False
        self._unanswered_beats = 0
        self._tuner = Tuner(config.monitor, {name: start.bundle for name, start in starts.items() if start.bundle})
        self._stations: dict[str, Station] = {}
        self._troubles: dict[str, str] = {}
        for each in config.monitor:
            bundle, memory, self._troubles[each.name] = starts[each.name]
            pipeline = self._load(each.name, bundle) if bundle else None
            monitor = Monitor(pipeline, each, memory=memory, suppress_limit_s=each.suppress_limit_s)
            self._stations[each.name] = Station(config.device, each, monitor, reporter, self._set_pins, self._monitors)
        self._sources = Sources(list(self._stations.values()))

    def run(self, stop: threading.Event) -> None:
        for name, station in self._stations.items():
            if station.monitor.pipeline is None:
                station.tell(station.monitor.fail("no_model", self._troubles[name]))
        self._tick(time.monotonic())  # a restored alarm and a machine that is off show before any input
        for each in self._config.monitor:
            self._sources.open(each.source)
        while not (self._sources.have_ended or stop.is_set()):
            self._sources.deliver(_TICK_S)
            self._set_pins()
            # Not for every block: sixteen cards deliver hundreds a second.
            if (now_s := time.monotonic()) - self._ticked_at_s >= _TICK_S / 2:
                self._tick(now_s)
        for station in self._stations.values():
            station.stop()
        if self._sources.have_ended and self._sources.unusable:
            raise next(iter(self._sources.unusable.values()))

    def obey(self, connection: Connection, stop: threading.Event) -> None:
        """Load new models off the loop's thread. Stop when asked to, or when the service has gone."""
        try:
            with suppress(EOFError, OSError):
                for order in iter(connection.recv, None):
                    self._orders.put(self._prepared(order) if isinstance(order, Update) else order)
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
        while not self._orders.empty():
            match self._orders.get():
                case Command() as command:
                    self._reporter.send(Report("reply", "", self._carry_out(command, now_s)))
                case Concern(monitor, cause, holds):
                    self._stations[monitor].concerns[cause] = holds
                case Wish() as wish:
                    self._stations[wish.monitor].tap.wish = wish
                case Heartbeat():
                    self._unanswered_beats = 0
                case FaultPinSet():
                    self._panel.note_fault_pin_set()
                case _Loaded() as loaded:
                    self._offer(loaded, now_s)
        levels = self._contacts.poll(now_s)
        for station in self._stations.values():
            if self._contacts.was_pressed:
                station.acknowledge("the button")
            station.concerns["service_stalled"] = self._unanswered_beats > _SERVICE_STALLED_S / _BEAT_S
            station.tick(now_s, levels)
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
            stations = [self._stations[each.name] for each in self._config.match_monitors(command.monitor)]
            return carry_out(command, stations, now_s)
        except Exception as error:
            log.exception("The command %s failed; monitoring goes on", command.command)
            return refusal(command.id, f"the command failed in the device ({error!r})")

    def _offer(self, loaded: _Loaded, now_s: float) -> None:
        station = self._stations[loaded.monitor]
        monitor, url = station.monitor, station.config.source
        monitor.offer(loaded.pipeline, loaded.outcome)
        if monitor.successor and (monitor.pipeline is None or url in self._sources.unusable):
            station.tell(monitor.switch(now_s))  # nothing is being judged, so there is nothing to wait for
            self._sources.open(url)

    def _set_pins(self) -> None:
        outputs = {name: station.monitor.outputs for name, station in self._stations.items()}
        self._panel.show(outputs, self._beat, time.monotonic())

    def _monitors(self) -> dict[str, Monitor]:
        return {name: station.monitor for name, station in self._stations.items()}
