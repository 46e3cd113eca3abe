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

from edge_app.config import DeviceConfig
from edge_app.inbox import Inbox
from edge_app.link import Report, Reporter
from edge_app.monitor import Monitor
from edge_app.panel import Panel
from edge_app.reader import Arrival, read_source
from edge_app.station import Station
from firmware.bundle import Bundle
from firmware.errors import FirmwareError
from hw.errors import DeviceLostError, InputError

_TICK_S = 0.05


def run_realtime(config: DeviceConfig, bundles: Mapping[str, Bundle], connection: Connection) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    sys.setswitchinterval(0.001)
    with closing(Reporter(connection)) as reporter:
        try:
            with closing(Panel(config, lambda pin, high: reporter.send(Report("pin", pin, high)))) as panel:
                loop = Loop(config, bundles, panel, reporter)
                threading.Thread(target=loop.obey, args=(connection, stop), name="commands", daemon=True).start()
                gc.freeze()  # a full collection then has next to nothing to walk
                loop.run(stop)
        except (InputError, FirmwareError, OSError, ModuleNotFoundError) as error:
            reporter.send(Report("fatal", "", error))


class Loop:
    def __init__(self, config: DeviceConfig, bundles: Mapping[str, Bundle], panel: Panel, reporter: Reporter) -> None:
        self._panel = panel
        self._inbox = Inbox()
        self._stations = {
            each.name: Station(
                config.device, each, Monitor(bundles[each.name], each, each.threads), reporter, self._set_pins
            )
            for each in config.monitor
        }
        self._listeners: dict[str, list[Station]] = {}
        for station in self._stations.values():
            self._listeners.setdefault(station.config.source, []).append(station)

    def run(self, stop: threading.Event) -> None:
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
            now_s = time.monotonic()
            for station in self._stations.values():
                station.tick(now_s)
        for station in self._stations.values():
            station.send_metrics(time.monotonic())

    def obey(self, connection: Connection, stop: threading.Event) -> None:
        """Load new models off the loop's thread. Stop when asked to, or when the service has gone."""
        try:
            with suppress(EOFError, OSError):
                for update in iter(connection.recv, None):
                    station = self._stations[update.monitor]
                    station.successor = Monitor(update.bundle, station.config, station.config.threads)
        finally:
            stop.set()

    def _handle(self, run: list[Arrival]) -> None:
        """Act on arrivals of one kind from one source."""
        first = run[0]
        if first.content is None:
            del self._listeners[first.source]
        elif isinstance(first.content, DeviceLostError):
            for station in self._listeners[first.source]:
                station.tell(station.monitor.health.fail("device_lost", station.monitor.at_s, str(first.content)))
        elif isinstance(first.content, Exception):
            raise first.content
        else:
            blocks = [each.content for each in run if not isinstance(each.content, Exception | None)]
            for station in self._listeners[first.source]:
                station.take(blocks, first.at_s)

    def _set_pins(self) -> None:
        self._panel.show({name: station.monitor for name, station in self._stations.items()}, time.monotonic())
