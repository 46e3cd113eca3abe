"""Tables and numbers as spreadsheets and people save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from hw.errors import InputError
from hw.text import as_number, read_text

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50


def read_rows(
    path: Path, required: Sequence[str], optional: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place, for messages, and its cells by column.

    The header is the first line that names the required columns, and it shows the separator.
    """
    lines = io.StringIO(read_text(path)).readlines()

    def names(cells: Sequence[str]) -> list[str]:
        return [(aliases or {}).get(name, name) for name in map(_column_name, cells)]

    try:
        start, separator, header = _find_header(path, lines, required, names)
        columns = _columns(path, header, [*required, *optional])
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        for row in reader:
            place = f"{path}, line {start + reader.line_num}"
            cells = [cell.strip() for cell in row]
            if not any(cells) or names(cells) == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(f"{place}: more cells than the header has; quote cells that hold '{separator}'")
            cells += [""] * len(header)
            yield place, {name: "" if index is None else cells[index] for name, index in columns.items()}
    except csv.Error as error:
        raise InputError(f"{path}: not readable as CSV ({error}); save it as CSV again") from error


def parse_number(text: object, place: object) -> float:
    number = as_number(str(text))
    if not math.isfinite(number):
        raise InputError(f"{place}: {text!r} is not a number; write it as, for example, 12.5")
    return number


def parse_seconds(text: str, place: str) -> float:
    seconds = as_number(text)
    if not 0 <= seconds < math.inf:
        raise InputError(f"{place}: {text!r} is not a time; write seconds from the start, such as 12.5")
    return seconds


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], names: Callable[[Sequence[str]], list[str]]
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_MAX_LINES_ABOVE_HEADER]):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = names(cells)
            if set(required) <= set(header):
                return index + 1, separator, header
    raise InputError(f"{path}: no header row with the columns {' and '.join(required)}; add one")


def _columns(path: Path, header: list[str], known: Sequence[str]) -> dict[str, int | None]:
    for name in known:
        if header.count(name) > 1:
            raise InputError(f"{path}: two columns are named {name}; remove one")
        # Ignoring `start` or `start_ms` would give a whole file the label of a span.
        stem = name.split("_")[0]
        near = [other for other in header if other.startswith(stem)]
        if name not in header and near:
            raise InputError(f"{path}: the column '{near[0]}' is not known; did you mean '{name}'?")
    return {name: header.index(name) if name in header else None for name in known}


def _column_name(cell: str) -> str:
    """`Start (s)`, `startS` and `START_S` are all start_s."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold()))
