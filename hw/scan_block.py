"""What an eddy-current probe, or a recording of one, delivers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hw.source import Samples

GATES = 14
Mark = Literal["start_row", "end_row", "end_plate"]


class Reading(NamedTuple):
    """An eddy-current probe at one position."""

    volts: Samples  # GATES values or a raw pulse; empty if its line was damaged
    tick: float  # the instrument's own time, count or position; NaN if it gives none


@dataclass(frozen=True)
class ScanBlock:
    """Readings, or a mark between them. With neither, it tells that time has passed."""

    end_s: float
    readings: Sequence[Reading] = ()
    mark: Mark | None = None
    plate: str | None = None  # of the row that starts
    row: int | None = None
    after_gap: bool = False
