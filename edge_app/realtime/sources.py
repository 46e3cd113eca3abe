"""The sources that a running device reads, and which monitors each one feeds."""

import threading
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from edge_app.config.monitor import MonitorConfig
from edge_app.core.interfaces import Application
from edge_app.realtime.inbox import Inbox
from edge_app.realtime.live_monitor import LiveMonitor
from edge_app.realtime.reader import Arrival, read_source
from hw.errors import DeviceLostError, InputError
from hw.source import Block, Source
from hw.source_url import SourceUrl


class Sources:
    """Opens each source once, however many monitors share it."""

    def __init__(self, live_monitors: Sequence[LiveMonitor]) -> None:
        self._live_monitors = live_monitors
        self._inbox = Inbox()
        self._open: dict[SourceUrl, threading.Event] = {}  # setting one has its source opened again
        self._opened_without_model: set[SourceUrl] = set()
        self._ended: set[SourceUrl] = set()
        self.unusable: dict[SourceUrl, Exception] = {}

    @property
    def have_ended(self) -> bool:
        """A device whose monitors can all do nothing without a model has opened none, and waits for a flash."""
        return not self._open and bool(self._ended or self.unusable)

    def open(self, url: SourceUrl) -> None:
        """Unless it is open already, or no monitor of it takes input.

        One that was opened without a model is opened again for the first, at that model's rate and pace.
        """
        users = self._users(url)
        has_model = any(each.monitor.pipeline for each in users)
        if has_model and url in self._opened_without_model:
            self._opened_without_model.remove(url)
            self._ended.discard(url)
            if url in self._open:
                self._open[url].set()
        if url in self._open or url in self._ended or not users:
            return
        if not has_model:
            self._opened_without_model.add(url)
        self._open[url] = threading.Event()
        self.unusable.pop(url, None)
        arguments = url, partial(self._open_source, url), self._inbox.put, self._open[url]
        threading.Thread(target=read_source, args=arguments, name=users[0].config.name, daemon=True).start()

    def deliver(self, timeout_s: float) -> None:
        """Wait for input, and give it to its monitors."""
        # The sort is stable, so each source's blocks stay in order.
        arrivals = sorted(self._inbox.take_all(timeout_s), key=lambda arrival: arrival.source)
        for _, run in groupby(arrivals, key=lambda arrival: (arrival.source, type(arrival.content))):
            self._handle(list(run))

    def _users(self, url: SourceUrl) -> list[LiveMonitor]:
        return [each for each in self._live_monitors if each.config.source == url and each.monitor.intake]

    def _open_source(self, url: SourceUrl, start_s: float) -> Source[Block]:
        """From its reader's thread."""
        users = sorted(self._users(url), key=lambda each: each.monitor.pipeline is None)
        return _open_shared(url, [(each.monitor.application, each.config) for each in users], start_s)

    def _handle(self, run: list[Arrival]) -> None:
        """Act on arrivals of one kind from one source."""
        url, content, at_s = run[0]
        if content is None:
            del self._open[url]
            self._ended.add(url)
        elif isinstance(content, DeviceLostError):
            for live in self._users(url):
                live.report(live.monitor.fail("device_lost", str(content)))
        elif isinstance(content, Exception):  # the other sources go on
            is_expected = isinstance(content, InputError | OSError)
            self.unusable[url] = content if is_expected else InputError(f"{url}: {content!r}")
            del self._open[url]
            for live in self._users(url):
                live.report(live.monitor.fail("unusable", str(self.unusable[url])))
        else:
            blocks = [each.content for each in run if not isinstance(each.content, Exception | None)]
            for live in self._users(url):
                live.take(blocks, at_s)


def _open_shared(url: SourceUrl, users: Sequence[tuple[Application, MonitorConfig]], start_s: float) -> Source[Block]:
    """For as many channels as it can serve, and the first model that it can. The others then fail by themselves."""
    refusals = []
    for site in sorted((site for _, site in users), key=lambda site: -(site.channel or 0)):
        for application, _ in users:
            try:
                return application.open_source(url, site, start_s)
            except DeviceLostError:
                raise
            except InputError as error:
                refusals.append(error)
    raise refusals[0]
