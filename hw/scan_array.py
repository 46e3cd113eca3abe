"""Eddy-current readings that a program has in memory, as a source."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.arrays import as_series, checked_rate_hz
from hw.errors import InputError
from hw.scan_block import GATES, Reading, ScanBlock
from hw.scan_file import USUAL_PERIOD_S, ScanRow, as_blocks
from hw.scan_layout import MIN_PULSE_SAMPLES
from hw.scan_lines import DAMAGED

_NAME = "the readings"


class ScanArraySource:
    """The rows of one plate, which is named "1". `rate_hz` is the readings a second, and only sets the times."""

    def __init__(self, values: Any, rate_hz: float | None) -> None:
        period_s = USUAL_PERIOD_S if rate_hz is None else 1 / checked_rate_hz(rate_hz)
        scans = []
        count = 0
        for number, row in enumerate(as_series(values, 2, _NAME), 1):
            times_s = [(count + index) * period_s for index in range(len(row))]
            scans.append(ScanRow("1", number, _readings(row), times_s))
            count += len(row)
        self._blocks = as_blocks(scans)

    def read(self) -> ScanBlock | None:
        return next(self._blocks, None)

    def close(self) -> None:
        self._blocks = iter(())


def _readings(row: NDArray[Any]) -> list[Reading]:
    """A reading with a value that is not a number counts as damaged, as a garbled line of a file does."""
    has_known_width = row.ndim == 2 and (row.shape[1] == GATES or row.shape[1] >= MIN_PULSE_SAMPLES)
    if row.dtype.kind != "f" or not has_known_width:
        raise InputError(
            f"{_NAME}: a row is {row.dtype.name} of the shape {row.shape}; give volts as floats, "
            f"of (readings, {GATES}) for gates or (readings, samples) for raw pulses"
        )
    return [Reading(volts, math.nan) if np.isfinite(volts).all() else DAMAGED for volts in row.astype(np.float32)]
