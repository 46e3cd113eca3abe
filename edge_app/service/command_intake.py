"""The checks that every command passes, whichever output it comes through."""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping

from edge_app.config.device import DeviceConfig
from edge_app.config.loading import validate
from edge_app.core.commands import Command
from edge_app.ipc.commands import ReadFile, parse_command, parse_json, refusal
from firmware.signed import KINDS, SignedCommand
from hw.errors import InputError

MAX_PER_SECOND = 20
_REMEMBERED_IDS = 1000


class RefusedError(InputError):
    """A command has not passed. `reply` is for its sender."""

    def __init__(self, command_id: str | None, cause: str, needs_reply: bool = True) -> None:
        super().__init__(cause)
        self.reply = refusal(command_id, cause)
        self.needs_reply = needs_reply  # a flood gets only one a second


class CommandIntake:
    """Lets through only what is well formed, allowed and new. Each output has its own, so a flood closes no other."""

    def __init__(
        self,
        config: DeviceConfig,
        sender: str,
        allowed: Collection[str] | None = None,
        clock_s: Callable[[], float] = time.monotonic,
    ) -> None:
        """`sender` stands in for a missing `by`. `allowed` names the commands that it takes, if not all."""
        self._config = config
        self._sender = sender
        self._allowed = allowed
        self._clock_s = clock_s
        self._seen_ids: OrderedDict[str, None] = OrderedDict()
        self._second = 0
        self._count_in_second = 0

    def check(self, message: bytes, is_retained: bool = False) -> Command | SignedCommand:
        """Raises RefusedError. A signature is checked later, by `SignedCommands`."""
        if not _asks_for_piece(message):  # the link sets their pace, and they must not crowd out an `ack`
            self._limit_rate()
        fields: Mapping[str, object] = {}
        try:
            fields = parse_json(message)
            return self._check_fields(fields, is_retained)
        except InputError as error:
            given_id = fields.get("id")
            raise RefusedError(given_id[:64] if isinstance(given_id, str) else None, str(error)) from error

    def _limit_rate(self) -> None:
        second = int(self._clock_s())
        if second != self._second:
            self._second = second
            self._count_in_second = 0
        self._count_in_second += 1
        if self._count_in_second > MAX_PER_SECOND:
            is_first = self._count_in_second == MAX_PER_SECOND + 1
            raise RefusedError(None, f"more than {MAX_PER_SECOND} commands a second are ignored", is_first)

    def _check_fields(self, fields: Mapping[str, object], is_retained: bool) -> Command | SignedCommand:
        name = fields.get("command")
        if self._allowed is not None and name not in tuple(self._allowed):
            raise InputError(f"{self._sender} takes only {' and '.join(self._allowed)}")
        if name in KINDS:
            return validate(SignedCommand, dict(fields), "command")
        command = parse_command({"by": self._sender, **fields})
        if is_retained:  # it would be obeyed again at every reconnect, for ever
            raise InputError("a retained command is ignored; clear it, and send commands without the retain flag")
        self._config.match_monitors(command.monitor)
        if command.id is not None and not isinstance(command, ReadFile):
            self._use_id(command.id)
        return command

    def _use_id(self, command_id: str) -> None:
        if command_id in self._seen_ids:
            raise InputError("this id has been carried out already")
        self._seen_ids[command_id] = None
        if len(self._seen_ids) > _REMEMBERED_IDS:
            self._seen_ids.popitem(last=False)


def _asks_for_piece(message: bytes) -> bool:
    try:
        fields = parse_json(message)
    except InputError:
        return False
    return fields.get("command") == "evidence" and "file" in fields
