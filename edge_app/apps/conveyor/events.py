"""What the conveyor adds to events."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

BLOCKAGE = "blockage"  # a label that comes from a rule, not from the model


class LumpFields(TypedDict, total=False):
    """The lump that an alarm is about."""

    lump: Annotated[int, Field(description="Its number, for as long as it is in view.")]
    size_mm: Annotated[float, Field(description="Its longer side, where the site has a scale.")]
    size_px: Annotated[float, Field(description="Its longer side, where the site has no scale.")]
    whole: Annotated[bool, Field(description="Whether all of it was seen. If not, it is at least this large.")]
    box: Annotated[list[int], Field(min_length=4, max_length=4, description="Left, top, right and bottom.")]
