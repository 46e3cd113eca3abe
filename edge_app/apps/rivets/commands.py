"""The commands by which the plant starts and ends a row."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, StrictInt, WithJsonSchema

from edge_app.core.commands import OwnCommand
from edge_app.core.interfaces import Judge
from firmware.signed import PLAIN_TEXT
from hw.errors import InputError
from hw.scan_block import ScanBlock

_NO_PROBE = "none of these monitors reads a probe on a serial port"


class StartRow(OwnCommand):
    """The probe starts along a row of rivets."""

    refusal = _NO_PROBE

    command: Literal["start_row"] = "start_row"
    plate: Annotated[str | None, WithJsonSchema({"type": ["string", "integer", "null"]})] = Field(
        default=None,
        pattern=PLAIN_TEXT,
        coerce_numbers_to_str=True,
        description="The plate's name or number. By default, plates are counted.",
    )
    row: StrictInt | None = Field(default=None, ge=0, le=999_999, description="By default, the next.")

    def as_block(self, at_s: float) -> ScanBlock:
        return ScanBlock(at_s, mark="start_row", plate=self.plate, row=self.row)


class EndRow(OwnCommand):
    """The probe has reached the end of the row, which is now judged."""

    refusal = _NO_PROBE

    command: Literal["end_row"] = "end_row"

    def check(self, judges: Sequence[Judge]) -> None:
        if not any("instrument_pin" in judge.active_pins for judge in judges):
            raise InputError("no row has been started")

    def as_block(self, at_s: float) -> ScanBlock:
        return ScanBlock(at_s, mark="end_row")
