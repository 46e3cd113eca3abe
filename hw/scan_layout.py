"""Works out from a scan's header, or from its width alone, which column holds what."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hw.errors import InputError
from hw.scan_block import GATES
from hw.scan_cells import parse_number, words_in
from hw.source import Samples

MIN_PULSE_SAMPLES = 100
# casefold() turns the micro sign into a mu.
VOLTS_PER_UNIT = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "μv": 1e-6, "nv": 1e-9}
_SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
_TIME_NAMES = ("time", "t", "timestamp", "elapsed")
_COUNT_NAMES = ("sample", "index", "reading", "no", "nr", "n", "count", "counter", "position", "pos", "x", "distance")
_COLUMN_NAME = re.compile(rf"(?:{'|'.join((*_TIME_NAMES, *_COUNT_NAMES, 'row'))})(?:[\W_]\D*)?", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """Which column holds what."""

    width: int
    signal: Sequence[int]
    volts: Samples  # of one unit in each signal column
    tick: int | None = None
    tick_s: float = math.nan  # of one tick, if ticks are a time
    plate: int | None = None
    row: int | None = None


def layout_from_width(width: int, default_volts: float) -> Layout:
    """For a line without a header: gates, a tick and then gates, or a raw pulse."""
    if GATES + 1 < width < MIN_PULSE_SAMPLES:
        raise InputError(
            f"{width} columns are neither {GATES} gates nor a pulse; add a header with gate_1 to gate_{GATES}"
        )
    volts = np.array([default_volts], np.float32)
    if width == GATES + 1:
        return Layout(width, range(1, width), volts, tick=0)
    return Layout(width, range(width), volts)


def layout_from_header(header: list[str], words: list[list[str]], default_volts: float) -> Layout:
    """`words` are those in each column's name and in the units below it."""
    signal = _signal_columns(header)

    def find(names: Sequence[str]) -> int | None:
        by_first_word = {each[0]: column for column, each in enumerate(words) if each and column not in signal}
        return next((by_first_word[name] for name in names if name in by_first_word), None)

    volts = np.array([_unit_in(words[column], VOLTS_PER_UNIT, default_volts) for column in signal], np.float32)
    tick = find(_TIME_NAMES)
    if tick is None:
        tick = find(_COUNT_NAMES)
        tick_s = math.nan
    else:
        tick_s = _unit_in(words[tick], _SECONDS_PER_UNIT, math.nan)
    return Layout(len(header), signal, volts, tick, tick_s, plate=find(("plate", "panel")), row=find(("row",)))


def names_a_column(cells: Sequence[str]) -> bool:
    """Tells a header whose gates are named by their times from a line of data."""
    return any(_COLUMN_NAME.fullmatch(cell) for cell in cells)


def _signal_columns(header: list[str]) -> list[int]:
    """The largest family of names that differ only in a number, in the order of that number."""
    families = defaultdict(list)
    for column, name in enumerate(header):
        number = _NUMBER.search(name)
        if number:
            prefix = "".join(words_in(name[: number.start()]))
            families[prefix].append((parse_number(number[0]), column))
    family = max(families.values(), key=len, default=[])
    if len(family) != GATES and len(family) < MIN_PULSE_SAMPLES:
        raise InputError(
            f"the header numbers {len(family)} columns, not {GATES} gates or a pulse's samples; "
            f"name the gates gate_1 to gate_{GATES}"
        )
    # Times that change their unit along the header are in order already.
    units = {_unit_in(words_in(header[column]), _SECONDS_PER_UNIT, 1.0) for _, column in family}
    if len(units) == 1:
        family.sort()
    return [column for _, column in family]


def _unit_in(words: Sequence[str], units: dict[str, float], otherwise: float) -> float:
    """The scale of the last of the words that is a unit."""
    if words[:1] in (["v"], ["s"]):  # a lone first letter is the column's name, as in V1
        words = words[1:]
    return next((units[word] for word in reversed(words) if word in units), otherwise)
