"""Builds the parts of the service that its loop and its outputs share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from edge_app.config.device import DeviceConfig
from edge_app.core.applications import record_format_of
from edge_app.core.events import Event
from edge_app.core.payloads import EventPayload
from edge_app.ipc.messages import Request
from edge_app.service.baselines import Baselines
from edge_app.service.command_handlers import CommandHandlers
from edge_app.service.command_router import CommandRouter
from edge_app.service.event_relay import EventRelay
from edge_app.service.live_feed import LiveFeed
from edge_app.service.previews import Previews
from edge_app.service.side_jobs import SideJobs
from edge_app.service.state_cache import StateCache
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.cursors import open_cursors
from edge_app.service.storage.history import History
from edge_app.service.storage.outbox import EVERY_MONITOR, Outbox
from edge_app.service.storage.stored_dials import StoredDials
from edge_app.service.updates.model_manager import ModelManager
from edge_app.service.updates.updater import Updater


class ServiceParts:
    """What the service knows and stores, and its ways to raise an event and to carry out a command."""

    def __init__(
        self,
        config: DeviceConfig,
        managers: Mapping[str, ModelManager],
        outbox: Outbox,
        cursor_names: Sequence[str],
        send: Callable[[Request], bool],
        show_event: Callable[[EventPayload], None],
    ) -> None:
        """`send` reaches the real-time process. Neither it nor `show_event` may block."""
        self.config = config
        self.managers = managers
        self.outbox = outbox
        self.cursors = open_cursors(outbox, cursor_names)
        self.archive = Archive(config)
        self.history = History(config.state_dir)
        self.stored_dials = StoredDials(outbox, config)
        self.previews = Previews(config, self.stored_dials.dials)
        self.jobs = SideJobs()
        self.state_cache = StateCache()
        self.live_feed = LiveFeed(list(managers), send)
        self.updater = Updater(config, managers)
        self.events = EventRelay(outbox, bool(cursor_names), self.history, self.jobs, self._announce)
        self.baselines = Baselines(config, self.state_cache, self.archive, self.history, send, self._tell_soon)
        self.handlers = CommandHandlers(
            config, managers, self.live_feed, self.archive, self.history, self.baselines, self.events.add_soon
        )
        self.router = CommandRouter(self.handlers, self.previews, self.jobs, send)
        if self.history.lost_lines:
            outbox.count_lost(EVERY_MONITOR, "history", self.history.lost_lines)
        self._show_event = show_event

    def _tell_soon(self, monitor: str, event: Event) -> None:
        self.events.add_soon(self.managers[monitor].stamp(event))

    def _announce(self, event: EventPayload) -> None:
        self.state_cache.take_event(event)
        if record_format := record_format_of(event["kind"]):
            self.jobs.submit("archive", partial(self.archive.keep_record, event, record_format))
        self._show_event(event)
