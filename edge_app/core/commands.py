"""What all commands have in common, and the base of an application's own."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import ConfigDict, Field

from edge_app.core.interfaces import Judge
from firmware.manifest import Record
from firmware.signed import PLAIN_TEXT
from hw.source import Block


class Command(Record):
    """A request to a running device. Each subclass narrows `command` to its own name."""

    model_config = ConfigDict(defer_build=True)

    command: str
    id: str | None = Field(default=None, pattern=PLAIN_TEXT, description="Repeated in the reply. Good for one use.")
    monitor: str = Field(default="*", pattern=PLAIN_TEXT, description="A name, in which `*` stands for anything.")
    by: str = Field(default="an MQTT command", pattern=PLAIN_TEXT, description="Who asks, for the event.")


class MonitorCommand(Command):
    """A command that the real-time process carries out, since it changes what a monitor does."""


class InputCommand(MonitorCommand):
    """An application's own command. It reaches the front end as a block, so that it stays in order with the input."""

    refusal: ClassVar[str] = "none of these monitors takes this command"

    def check(self, judges: Sequence[Judge]) -> None:
        """Raises InputError if it makes no sense now for the monitors that would take it."""

    def as_block(self, at_s: float) -> Block:
        raise NotImplementedError
