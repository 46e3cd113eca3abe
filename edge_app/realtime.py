"""The real-time process: it reads, decides and sets pins, and waits for nothing else."""

import gc
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NamedTuple

from edge_app.annunciator import Memory
from edge_app.commands import Command
from edge_app.config import DeviceConfig
from edge_app.contacts import Contacts
from edge_app.inbox import Inbox
from edge_app.link import Concern, Report, Reporter, Update, Wish
from edge_app.monitor import Monitor
from edge_app.orders import carry_out
from edge_app.panel import Panel
from edge_app.pipeline import Pipeline
from edge_app.priority import raise_priority
from edge_app.reader import Arrival, read_source
from edge_app.station import Station
from edge_app.tuning import Tuner
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import DeviceLostError, InputError

_TICK_S = 0.05
_TURN_S = 0.001
_BEAT_S = 0.5  # half the heartbeat's period


class _Loaded(NamedTuple):
    monitor: str
    pipeline: Pipeline | None
    outcome: str


def run_realtime(
    config: DeviceConfig, bundles: Mapping[str, Bundle], memories: Mapping[str, Memory], connection: Connection
) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    sys.setswitchinterval(_TURN_S)
    raise_priority()
    with closing(Reporter(connection)) as reporter:
        try:
            with (
                closing(Panel(config, lambda pin, high: reporter.send(Report("pin", pin, high)))) as panel,
                closing(Contacts(config.gpio.driver, config.input_pins, config.gpio.ack_pin)) as contacts,
            ):
                loop = Loop(config, bundles, memories, panel, contacts, reporter)
                threading.Thread(target=loop.obey, args=(connection, stop), name="commands", daemon=True).start()
                gc.freeze()  # a full collection then has next to nothing to walk
                loop.run(stop)
        except (InputError, FirmwareError, OSError, ModuleNotFoundError) as error:
            reporter.send(Report("fatal", "", error))


class Loop:
    def __init__(
        self,
        config: DeviceConfig,
        bundles: Mapping[str, Bundle],
        memories: Mapping[str, Memory],
        panel: Panel,
        contacts: Contacts,
        reporter: Reporter,
    ) -> None:
        self._config, self._panel, self._contacts, self._reporter = config, panel, contacts, reporter
        self._inbox = Inbox()
        self._orders: SimpleQueue[Command | Concern | Wish | _Loaded] = SimpleQueue()
        self._ticked_at_s = self._next_beat_s = 0.0
        self._beat = False
        self._tuner = Tuner(config.monitor, bundles)
        self._stations: dict[str, Station] = {}
        for each in config.monitor:
            pipeline = self._tuner.pipeline(each.name)
            monitor = Monitor(pipeline, each, memory=memories[each.name], suppress_limit_s=each.suppress_limit_s)
            self._stations[each.name] = Station(config.device, each, monitor, reporter, self._set_pins, self._monitors)
        self._unusable: dict[str, Exception] = {}  # by source
        self._listeners: dict[str, list[Station]] = {}
        for station in self._stations.values():
            self._listeners.setdefault(station.config.source, []).append(station)

    def run(self, stop: threading.Event) -> None:
        self._tick(time.monotonic())  # a restored alarm and a machine that is off show before any input
        for url, stations in self._listeners.items():
            widest = max((station.config for station in stations), key=lambda site: site.channel or 0)
            open_at = partial(stations[0].monitor.application.open_source, url, widest)
            threading.Thread(
                target=read_source, args=(url, open_at, self._inbox.put), name=widest.name, daemon=True
            ).start()
        while self._listeners and not stop.is_set():
            # The sort is stable, so each source's blocks stay in order.
            arrivals = sorted(self._inbox.take_all(_TICK_S), key=lambda arrival: arrival.source)
            for _, run in groupby(arrivals, key=lambda arrival: (arrival.source, type(arrival.content))):
                self._handle(list(run))
            self._set_pins()
            # Not for every block: sixteen cards deliver hundreds a second.
            if (now_s := time.monotonic()) - self._ticked_at_s >= _TICK_S / 2:
                self._tick(now_s)
        for station in self._stations.values():
            station.stop()
        if self._unusable and not self._listeners:
            raise next(iter(self._unusable.values()))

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
            return _Loaded(update.monitor, self._tuner.pipeline(update.monitor), update.outcome)
        except (InputError, FirmwareError) as error:
            self._reporter.send(Report("unfit", update.monitor, (update.bundle.manifest.model_version, str(error))))
            return _Loaded(update.monitor, None, update.outcome)
        finally:
            sys.setswitchinterval(_TURN_S)

    def _tick(self, now_s: float) -> None:
        self._ticked_at_s = now_s
        while not self._orders.empty():
            match self._orders.get():
                case Command() as command:
                    stations = [self._stations[each.name] for each in self._config.match_monitors(command.monitor)]
                    self._reporter.send(Report("reply", "", carry_out(command, stations, now_s)))
                case Concern(monitor, cause, holds):
                    self._stations[monitor].concerns[cause] = holds
                case Wish() as wish:
                    self._stations[wish.monitor].tap.wish = wish
                case _Loaded(monitor, pipeline, outcome):
                    self._stations[monitor].monitor.offer(pipeline, outcome)
        levels = self._contacts.poll(now_s)
        for station in self._stations.values():
            if self._contacts.was_pressed:
                station.acknowledge("the button")
            station.tick(now_s, levels)
        # The heartbeat and systemd's watchdog both prove that this loop turns, and nothing else.
        if now_s >= self._next_beat_s:
            self._beat = not self._beat
            self._next_beat_s = max(self._next_beat_s, now_s - _BEAT_S / 2) + _BEAT_S
            self._reporter.send(Report("beat", "", None))
        self._set_pins()

    def _handle(self, run: list[Arrival]) -> None:
        """Act on arrivals of one kind from one source."""
        first = run[0]
        if first.content is None:
            del self._listeners[first.source]
        elif isinstance(first.content, DeviceLostError):
            for station in self._listeners[first.source]:
                station.tell(station.monitor.fail("device_lost", str(first.content)))
        elif isinstance(first.content, InputError | OSError):  # the other sources go on
            self._unusable[first.source] = first.content
            for station in self._listeners.pop(first.source):
                station.tell(station.monitor.fail("unusable", str(first.content)))
        elif isinstance(first.content, Exception):
            raise first.content
        else:
            blocks = [each.content for each in run if not isinstance(each.content, Exception | None)]
            for station in self._listeners[first.source]:
                station.take(blocks, first.at_s)

    def _set_pins(self) -> None:
        outputs = {name: station.monitor.outputs for name, station in self._stations.items()}
        self._panel.show(outputs, self._beat, time.monotonic())

    def _monitors(self) -> dict[str, Monitor]:
        return {name: station.monitor for name, station in self._stations.items()}
