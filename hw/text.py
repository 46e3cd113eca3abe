"""Text files that users write."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

from hw.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def as_number(text: str) -> float:
    """With a decimal point or a decimal comma, and digits that are not grouped. NaN if it is no number."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet would run a name that begins like a formula, so that gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def as_label_track(spans: Iterable[tuple[float, float, str]]) -> str:
    """An Audacity label track. Each span has its start and end in seconds."""
    return "".join(f"{start_s:.6f}\t{end_s:.6f}\t{label}\n" for start_s, end_s, label in spans)
