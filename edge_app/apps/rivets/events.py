"""What the rivet inspector adds to events."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from edge_app.core.events import OwnKind

PLATE = OwnKind("plate")  # a plate's verdict, with all of its rivets
SCAN_AGAIN = "scan_again"  # the label of a row that could not be judged


class RivetResult(TypedDict):
    """What one rivet was found to be."""

    row: int
    position: int
    label: str
    type: str
    grade: str | None
    defect: bool
    confidence: float


class RivetFields(TypedDict, total=False):
    """The rivet, row or plate that an event is about."""

    plate: str
    row: int
    position: Annotated[int, Field(description="Of a rivet in its row: from 1, in the order of scanning.")]
    type: str
    grade: str | None
    defect: bool
    rivets_per_row: int
    unread_rows: Annotated[list[int], Field(description="Those that have to be scanned again.")]
    rivets: list[RivetResult]
