"""Eddy-current scans in CSV and xlsx files."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from hw.errors import InputError
from hw.scan_block import GATES, Reading, ScanBlock
from hw.scan_lines import ScanParser, Unit
from hw.text import read_text

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_BYTES = 256 << 20  # of a workbook, once unpacked
USUAL_PERIOD_S = 0.05  # for readings that come without a time
BLOCK_S = 0.2
_PLATE_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f]{0,64}")
_LONGEST_PAUSE_S = 60.0  # a longer one in a recording is not played in full


@dataclass(frozen=True)
class ScanRow:
    """One pass of the probe along a row of rivets."""

    plate: str
    row: int
    readings: list[Reading] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)  # NaN where the file gives none


def read_scan(path: Path, unit: Unit = "V") -> Iterator[ScanRow]:
    """Without columns that say otherwise, a file is one plate, and each of its sheets one row."""
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise InputError(f"{path}: not a scan; give a CSV or xlsx file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over {MAX_BYTES >> 20} MiB; save fewer plates in each file")
    is_workbook = path.suffix.lower() == ".xlsx"
    sheets = _sheets(path) if is_workbook else [(str(path), io.StringIO(read_text(path)))]
    count = 0
    for place, lines in sheets:
        for scan in _rows(lines, ScanParser(unit), place, path.stem, count + 1):
            count += 1
            yield scan
    if not count:
        raise InputError(f"{path}: no line holds {GATES} gate values or a pulse; save one probe position on each line")


def _rows(lines: Iterable[str | list[str]], parser: ScanParser, place: str, plate: str, row: int) -> Iterator[ScanRow]:
    scan = None
    for number, text in enumerate(lines, 1):
        try:
            line = parser.parse(text)
            if line is None:
                continue
            if scan is None and not len(line.reading.volts):  # damage before the first reading
                continue
            if not _PLATE_NAME.fullmatch(line.plate):
                raise InputError("a plate's name has up to 64 printable characters; rename it")
            # A spreadsheet names a plate or a row once, and leaves the cells below empty.
            plate = line.plate or plate
            if line.row:
                row = row_number(line.row)
        except InputError as error:
            raise InputError(f"{place}, line {number}: {error}") from error
        if scan is None or (scan.plate, scan.row) != (plate, row):
            if scan:
                yield scan
            scan = ScanRow(plate, row)
        scan.readings.append(line.reading)
        scan.times_s.append(line.time_s)
    if scan:
        yield scan


def row_number(cell: str) -> int:
    found = re.fullmatch(r"[^\d-]*(\d{1,6})(?:[.,]0*)?(?:[eE]\+?0+)?", cell)
    if not found:
        raise InputError(f"{cell[:40]!r} is not a whole number; count rows and rivets 1, 2, 3")
    return int(found[1])


def _sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    import openpyxl  # slow to import, and most devices never need it

    def text_rows(rows: Iterable[tuple[object, ...]]) -> Iterator[list[str]]:
        try:
            for cells in rows:
                yield ["" if cell is None else str(cell) for cell in cells]
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise InputError(damaged) from error

    damaged = f"{path}: not a readable xlsx workbook; save it again"
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles
            book = None if unpacked_bytes > MAX_BYTES else openpyxl.load_workbook(path, True, data_only=True)
    except Exception as error:
        raise InputError(damaged) from error
    if book is None:
        raise InputError(f"{path}: over {MAX_BYTES >> 20} MiB once unpacked; save fewer plates in each file")
    with closing(book):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state too few rows
            yield f"{path}, sheet '{sheet.title}'", text_rows(sheet.iter_rows(values_only=True))


def as_blocks(scans: Iterable[ScanRow]) -> Iterator[ScanBlock]:
    """The rows as a live source would deliver them, with the marks that the plant would send."""
    at_s = 0.0
    sent_until_s = 0.0
    previous_time_s = 0.0
    for scan in scans:
        pending: list[Reading] = []
        for index, (reading, time_s) in enumerate(zip(scan.readings, scan.times_s, strict=True)):
            step_s = time_s - previous_time_s
            at_s += step_s if 0 <= step_s <= _LONGEST_PAUSE_S else USUAL_PERIOD_S
            previous_time_s = time_s if math.isfinite(time_s) else previous_time_s + USUAL_PERIOD_S
            while at_s > sent_until_s + BLOCK_S:
                sent_until_s += BLOCK_S
                yield ScanBlock(sent_until_s, pending)
                pending = []
            if not index:
                yield ScanBlock(at_s, mark="start_row", plate=scan.plate, row=scan.row)
            pending.append(reading)
        yield ScanBlock(at_s, pending)
        yield ScanBlock(at_s, mark="end_row")
    yield ScanBlock(at_s, mark="end_plate")


class ScanFileSource:
    """Reads the rows of a CSV or xlsx file at full speed."""

    def __init__(self, path: Path, unit: Unit) -> None:
        self._blocks = as_blocks(read_scan(path, unit))

    def read(self) -> ScanBlock | None:
        return next(self._blocks, None)

    def close(self) -> None:
        """The file closes with its generator."""
