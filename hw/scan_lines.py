"""Turns the lines of an eddy-current scan into readings, as instruments print them and spreadsheets save them."""

import math
import re
from collections import deque
from collections.abc import Sequence
from string import ascii_letters
from typing import Literal, NamedTuple

import numpy as np

from hw.errors import InputError
from hw.scan_block import GATES, Reading
from hw.scan_cells import count_numbers, parse_number, parse_numbers, split_cells, words_in
from hw.scan_layout import VOLTS_PER_UNIT, Layout, layout_from_header, layout_from_width, names_a_column

Unit = Literal["V", "mV", "uV"]
MAX_CELLS = 16_384
DAMAGED = Reading(np.zeros(0, np.float32), math.nan)

_SEPARATORS = ",;\t| "
_HEADER_LINES = 8  # a row of units or remarks may lie between the header and the data
_MAX_VOLTS = 1e12  # instruments print an overload as 9.9e37
_SUMMARIES = ("total", "sum", "mean", "average", "min", "max")
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")


class Line(NamedTuple):
    """One line's reading, with its time, plate and row where the line gives them."""

    reading: Reading
    time_s: float = math.nan
    plate: str = ""
    row: str = ""


class ScanParser:
    """Takes lines one at a time. Those that are mostly text are titles, headers or remarks, and give None."""

    def __init__(self, unit: Unit = "V") -> None:
        """`unit` is that of values whose header names none."""
        self._default_volts = VOLTS_PER_UNIT[unit.casefold()]
        self._separator = ","
        self._text_above: deque[str | list[str]] = deque(maxlen=_HEADER_LINES)
        self._layout: Layout | None = None
        self._has_header = False

    def parse(self, line: str | list[str]) -> Line | None:
        """Text, or a spreadsheet's cells. Raises InputError if nothing tells which columns are the gates."""
        cells = self._cells(line)
        if not cells or cells[0].casefold().rstrip(":") in _SUMMARIES:
            return None
        if self._layout and not self._text_above:
            parsed = _read(cells, self._layout)
            if parsed:
                return parsed
        if isinstance(line, str) and count_numbers(cells) < GATES:
            best = max(_SEPARATORS, key=lambda separator: count_numbers(split_cells(line, separator)))
            if _is_data(split_cells(line, best)):
                self._separator = best
                cells = self._cells(line)
        if len(cells) > MAX_CELLS:
            raise InputError(f"more than {MAX_CELLS} columns; keep fewer samples of each pulse")
        numbers = count_numbers(cells)
        header = self._header(len(cells)) if numbers >= GATES else None
        is_header = not header and names_a_column(cells)
        if numbers < GATES or is_header:
            self._text_above.append(line)
            return Line(DAMAGED) if numbers and not is_header else None
        self._text_above.clear()
        if header:
            self._layout = layout_from_header(*header, self._default_volts)
            self._has_header = True
        elif not self._has_header:  # each line gets its own layout, so one that was cut short spoils no other
            self._layout = layout_from_width(len(cells), self._default_volts)
        parsed = _read(cells, self._layout) if self._layout else None
        return parsed or Line(DAMAGED)

    def _cells(self, line: str | list[str]) -> list[str]:
        raw_cells = split_cells(line, self._separator) if isinstance(line, str) else line
        cells = [" ".join(cell.split()) for cell in raw_cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _header(self, width: int) -> tuple[list[str], list[list[str]]] | None:
        """The column names above a line of data, and the words in each name and in the units below it."""
        above = [[cell.casefold() for cell in self._cells(line)] for line in self._text_above]
        for index in reversed(range(len(above))):
            names = above[index]
            if len(names) >= width and len(set(names)) >= GATES and not 0 < count_numbers(names) < GATES:
                for below in above[index + 1 :]:
                    units = below + [""] * len(names)
                    names = [f"{name} {unit}" for name, unit in zip(names, units, strict=False)]
                return above[index], [words_in(name) for name in names]
        return None


def _read(cells: list[str], layout: Layout) -> Line | None:
    """None if the cells do not fit the layout, or hold an overload."""
    is_too_wide = len(cells) > layout.width
    cells = cells + [""] * (layout.width - len(cells))
    plate = "" if layout.plate is None else cells[layout.plate]
    row = "" if layout.row is None else cells[layout.row]
    try:
        volts = parse_numbers([cells[column] for column in layout.signal]) * layout.volts
    except ValueError:
        return None
    if is_too_wide or not (np.abs(volts) < _MAX_VOLTS).all():
        return None
    if layout.tick is None:
        return Line(Reading(volts, math.nan), math.nan, plate, row)
    clock = _CLOCK.search(cells[layout.tick])
    if clock:
        time_s = 3600 * int(clock[1]) + 60 * int(clock[2]) + parse_number(clock[3])
        return Line(Reading(volts, time_s), time_s, plate, row)
    tick = parse_number(cells[layout.tick].rstrip(f"{ascii_letters}µ "))
    return Line(Reading(volts, tick), tick * layout.tick_s, plate, row)


def _is_data(cells: Sequence[str]) -> bool:
    """Split at its spaces, a header such as `Gate 1 (mV)` holds as many numbers, but more words."""
    return count_numbers(cells) >= max(GATES, sum(map(bool, cells)) * 2 / 3)
