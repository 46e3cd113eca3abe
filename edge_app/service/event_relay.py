"""The way of every event through the service: into the history and the outbox, and only then to its listeners."""

from collections.abc import Callable
from functools import partial

from edge_app.core.payloads import EventPayload
from edge_app.service.side_jobs import SideJobs
from edge_app.service.storage.history import History
from edge_app.service.storage.outbox import Outbox


class EventRelay:
    """Gathers events, so that those which come together share one write to the disk."""

    def __init__(
        self,
        outbox: Outbox,
        has_durable_output: bool,
        history: History,
        jobs: SideJobs,
        listener: Callable[[EventPayload], None],
    ) -> None:
        self._outbox = outbox
        self._has_durable_output = has_durable_output
        self._history = history
        self._jobs = jobs
        self._listener = listener
        self._unannounced: list[EventPayload] = []

    def add(self, event: EventPayload) -> None:
        """From the service's loop."""
        self._queue(event)
        self._add_to_history(event)

    def add_soon(self, event: EventPayload) -> None:
        """From any thread. The history has it at once, for whoever asks after a command's reply."""
        self._add_to_history(event)
        self._jobs.call_soon(partial(self._queue, event))

    def announce(self) -> None:
        """Events are stored, with the alarm's state, before anyone hears of them, unless the disk is too slow."""
        events = self._unannounced
        self._unannounced = []
        if events:
            self._outbox.save()
        for event in events:
            with self._jobs.contained("event"):
                self._listener(event)

    def _add_to_history(self, event: EventPayload) -> None:
        line = self._history.remember(event)
        self._jobs.submit("history", partial(self._history.write, line))

    def _queue(self, event: EventPayload) -> None:
        self._unannounced.append(event)
        if self._has_durable_output:
            self._outbox.put_event(event)
