"""What all commands have in common, and the base of an application's own."""

from collections.abc import Sequence
from typing import ClassVar, get_args

from pydantic import ConfigDict, Field

from edge_app.core.events import Event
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

    @classmethod
    def command_name(cls) -> str:
        names = get_args(cls.model_fields["command"].annotation)
        if len(names) != 1 or not isinstance(names[0], str):
            raise TypeError(f'{cls.__name__} needs a field `command: Literal["NAME"]`')
        return names[0]


class MonitorCommand(Command):
    """A command that the real-time process carries out, since it changes what a monitor does."""


class OwnCommand(MonitorCommand):
    """An application's own command. A subclass writes `apply`, or `as_block` if its place in the input matters."""

    refusal: ClassVar[str] = "none of these monitors takes this command"

    def check(self, judges: Sequence[Judge]) -> None:
        """Raises InputError if it makes no sense now for the monitors that would take it."""

    def apply(self, judge: Judge, at_s: float) -> list[Event]:
        """Carry it out on one monitor's judge, and return what the crew should hear of it. It can raise no alarm."""
        return []

    def as_block(self, at_s: float) -> Block | None:
        """A block of the source's own kind, which the front end and any recording get in order with the input."""
        return None
