"""Takes a checked command to the process that carries it out, and brings its reply back."""

import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from edge_app.core.commands import Command, MonitorCommand
from edge_app.core.payloads import Reply
from edge_app.ipc.commands import Preview, refusal
from edge_app.service.command_handlers import CommandHandlers
from edge_app.service.previews import Previews
from edge_app.service.side_jobs import SideJobs

_MAX_AWAITED = 1000  # a real-time process that is frozen or flooded answers none
_MAX_BEFORE_PREVIEW = 64  # so that a flood of previews leaves room for the scores
_BUSY = "too many commands wait already"


class _Awaited(NamedTuple):
    command_id: str | None  # as its sender gave it
    reply: Future[Reply]


class CommandRouter:
    """Any thread may submit. Replies are given on the service's loop, after the events that the command has caused."""

    def __init__(
        self, handlers: CommandHandlers, previews: Previews, jobs: SideJobs, send: Callable[[MonitorCommand], bool]
    ) -> None:
        self._handlers = handlers
        self._previews = previews
        self._jobs = jobs
        self._send = send
        self._awaited: OrderedDict[str | None, _Awaited] = OrderedDict()

    def submit(self, command: Command) -> Future[Reply]:
        reply: Future[Reply] = Future()
        if isinstance(command, MonitorCommand):
            is_taken = self._send_to_monitors(command, reply)
        elif isinstance(command, Preview):
            is_taken = self._jobs.submit("scores", partial(self._preview, command, reply), _MAX_BEFORE_PREVIEW)
        else:
            is_taken = self._jobs.submit("archive", partial(self._carry_out_here, command, reply))
        if not is_taken:
            reply.set_result(refusal(command.id, _BUSY))
        return reply

    def take_reply(self, reply: Reply) -> None:
        """From the real-time process."""
        awaited = self._awaited.pop(reply["id"], None)
        if awaited:
            reply["id"] = awaited.command_id
            awaited.reply.set_result(reply)

    def _send_to_monitors(self, command: MonitorCommand, reply: Future[Reply]) -> bool:
        """Under an id of its own, since two senders may choose the same one, or none."""
        own_id = uuid.uuid4().hex
        self._awaited[own_id] = _Awaited(command.id, reply)
        if len(self._awaited) > _MAX_AWAITED:
            self._awaited.popitem(last=False)
        return self._send(command.model_copy(update={"id": own_id}))

    def _preview(self, command: Preview, reply: Future[Reply]) -> None:
        self._jobs.call_soon(partial(reply.set_result, self._previews.answer(command)))

    def _carry_out_here(self, command: Command, reply: Future[Reply]) -> None:
        answer = self._handlers.carry_out(command, time.monotonic())
        self._jobs.call_soon(partial(reply.set_result, answer))
