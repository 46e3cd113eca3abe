"""Splits a line of a scan into cells, and reads the numbers and words in them."""

import csv
import math
import re
from collections.abc import Sequence

import numpy as np

from hw.source import Samples
from hw.text import as_number


def split_cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name)


def parse_numbers(cells: Sequence[str]) -> Samples:
    """With a decimal point or a decimal comma. Digits are grouped only where a number shows both marks."""
    text = "\n".join(cells).replace("\N{MINUS SIGN}", "-")
    if re.search(r",\d{3}\.", text):
        text = text.replace(",", "")
    elif re.search(r"\.\d{3},", text):
        text = text.replace(".", "")
    if "," in text and "." in text:
        raise ValueError("two decimal marks")
    with np.errstate(over="ignore"):
        return np.array(text.replace(",", ".").split("\n"), np.float32).reshape(len(cells))


def parse_number(cell: str) -> float:
    """NaN if the cell holds no number."""
    if "," in cell and "." in cell:
        group_mark = min(",.", key=cell.index)
        cell = cell.replace(group_mark, "")
    return as_number(cell)


def count_numbers(cells: Sequence[str]) -> int:
    return sum(math.isfinite(parse_number(cell)) for cell in cells)
