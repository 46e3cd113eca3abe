"""What a command on the board may ask of the running device, through the control socket."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from firmware.manifest import Record
from firmware.signed import PLAIN_TEXT

Answer = Mapping[str, object]


class _Request(Record):
    model_config = ConfigDict(defer_build=True)


class Status(_Request):
    """The answer has each monitor's last state in `states`, and `is_stalled`."""

    request: Literal["status"] = "status"


class Listen(_Request):
    """The answer has in `blocks` the input that has come since this `id` last asked."""

    request: Literal["listen"] = "listen"
    id: str
    monitor: str


class Flash(_Request):
    """Install the bundle that follows the request."""

    request: Literal["flash"] = "flash"
    monitors: list[str]
    name: str  # of the bundle's file, for messages
    repurpose: bool


class RollBack(_Request):
    """The answer has the version that each monitor goes back to."""

    request: Literal["rollback"] = "rollback"
    monitors: list[str]
    model: str | None  # only the monitors that have this version


class RestoreBaseline(_Request):
    """Give a monitor the baseline that follows the request."""

    request: Literal["restore_baseline"] = "restore_baseline"
    monitor: str
    name: str  # of the baseline's file, for messages
    by: str = Field(pattern=PLAIN_TEXT)


class CarryOut(_Request):
    """A command follows the request, as MQTT would bring it. The answer is its reply."""

    request: Literal["command"] = "command"


Request = Status | Listen | Flash | RollBack | RestoreBaseline | CarryOut
TaggedRequest = Annotated[Request, Field(discriminator="request")]
