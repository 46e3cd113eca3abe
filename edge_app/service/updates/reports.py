"""What a device publishes about its updates. The schema in the manual is generated from these types."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import NotRequired, TypedDict

CommandStage = Literal["receiving", "testing", "refused", "done"]
ModelStage = Literal["waiting", "probation", "running"]


class CommandProgress(TypedDict):
    """How far a signed command has come."""

    sequence: int
    stage: CommandStage
    share: NotRequired[Annotated[float, Field(description="Of the bundle that has been received.")]]
    error: NotRequired[str]


class AlarmFigures(TypedDict):
    """How much a model has alarmed."""

    seconds: Annotated[float, Field(description="In which the machine was at work.")]
    alarms: float
    alarmed_s: float
    unwell_s: float


class Reversion(TypedDict):
    """A model that failed its probation."""

    model: str
    cause: str


class ModelReport(TypedDict):
    """One monitor's model."""

    application: str
    model: Annotated[str, Field(description="What runs, or waits to.")]
    stage: ModelStage
    probation_left_s: NotRequired[float]
    reverted: NotRequired[Reversion]
    before: NotRequired[Annotated[AlarmFigures, Field(description="Of the earlier model.")]]
    since: NotRequired[Annotated[AlarmFigures, Field(description="Of this one, during its probation.")]]


class UpdatePayload(TypedDict):
    """A device's models, keys and latest signed commands."""

    sequence: Annotated[int, Field(description="Of the last signed command that was dealt with.")]
    commands: Annotated[list[CommandProgress], Field(description="The latest since the start.")]
    keys: Annotated[list[str], Field(description="The first 16 hex digits of the SHA-256 of each trusted raw key.")]
    monitors: dict[str, ModelReport]
