"""The JSON objects that only MQTT carries. The schemas in the manual are generated from these types."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import NotRequired, TypedDict

from edge_app.core.payloads import HealthStatus, StatePayload

Instance = Annotated[str, Field(description="New at each start, so that two devices with one name can be told apart.")]


class MonitorSummary(TypedDict):
    """One monitor in a device's status."""

    model: str
    health: HealthStatus


class StatusPayload(TypedDict):
    """Whether a device is there, and the worst health of its monitors."""

    status: Literal["online", "offline"]
    health: HealthStatus
    instance: NotRequired[Instance]
    name_clash: NotRequired[Annotated[bool, Field(description="Another device is using this name.")]]
    version: NotRequired[str]
    monitors: NotRequired[dict[str, MonitorSummary]]


class PublishedState(StatePayload):
    """What a monitor makes of the machine and of its own health now."""

    instance: NotRequired[Instance]


class PiecePayload(TypedDict):
    """A piece of a file of evidence."""

    id: Annotated[str | None, Field(description="Of the command that asked for this piece.")]
    offset: int
    data: Annotated[
        str,
        Field(
            description="As much as the link has room for. Empty at the end of the file.",
            json_schema_extra={"contentEncoding": "base64"},
        ),
    ]
