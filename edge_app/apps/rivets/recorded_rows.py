"""Finds the scans in a folder, and joins the rows that `record` has saved one to a file into plates again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from edge_app.core.interfaces import FoundRecording
from hw.scan_block import ScanBlock
from hw.scan_file import SUFFIXES, ScanFileSource, as_blocks, read_scan
from hw.scan_lines import Unit

_RECORDED_ROW = re.compile(r"(?P<take>\d{8}-\d{6}-[0-9a-f]{4})-(?P<number>[1-9]\d*)\.csv")
_NOT_SCANS = ("labels", "groups", "classes", "readme", "license", "licence")


def is_scan(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.stem.lower() not in _NOT_SCANS


def find_scans(files: Sequence[Path], rows_per_plate: int, unit: Unit) -> list[FoundRecording]:
    """A take's rows fill one plate after another, as on a device whose plant names no plates."""
    found = []
    plates: dict[Path, dict[int, Path]] = defaultdict(dict)
    for path in filter(is_scan, files):
        recorded = _RECORDED_ROW.fullmatch(path.name)
        if recorded is None:
            found.append(FoundRecording(path, partial(ScanFileSource, path, unit)))
            continue
        plate_index, row_index = divmod(int(recorded["number"]) - 1, rows_per_plate)
        plate = path.with_name(f"{recorded['take']}-plate{plate_index + 1}")
        if plate not in plates:
            found.append(FoundRecording(plate, partial(RecordedPlateSource, plate.name, plates[plate], unit)))
        plates[plate][row_index + 1] = path
    return found


class RecordedPlateSource:
    """One plate from a file for each of its rows. A row whose file is missing or unreadable stays unread."""

    def __init__(self, plate: str, files_by_row: Mapping[int, Path], unit: Unit) -> None:
        self._plate = plate
        self._unit = unit
        self._upcoming = sorted(files_by_row.items())
        self._blocks: Iterator[ScanBlock] = iter(())
        self._end_s = 0.0
        self._has_ended = False
        self.current_file = self._upcoming[0][1]

    def read(self) -> ScanBlock | None:
        while not self._has_ended:
            block = next(self._blocks, None)
            if block:
                self._end_s = block.end_s
                return block
            if not self._upcoming:
                self._has_ended = True
                return ScanBlock(self._end_s, mark="end_plate")
            row, self.current_file = self._upcoming.pop(0)
            self._blocks = self._row_blocks(self.current_file, row, self._end_s)
        return None

    def close(self) -> None:
        self._has_ended = True

    def _row_blocks(self, path: Path, row: int, start_s: float) -> Iterator[ScanBlock]:
        scans = (replace(scan, plate=self._plate, row=row) for scan in read_scan(path, self._unit))
        for block in as_blocks(scans):
            if block.mark != "end_plate":
                yield replace(block, end_s=start_s + block.end_s)
