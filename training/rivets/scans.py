"""A set of scans, and the labels.csv that says what each rivet in them is."""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from tqdm import tqdm

from edge_app.apps.rivets.events import SCAN_AGAIN
from edge_app.apps.rivets.site import MAX_RIVETS_PER_ROW
from firmware.labels import label_key
from hw.errors import InputError
from hw.scan_file import SUFFIXES, ScanRow, read_scan, row_number
from training.folders import label_table, visible_files, warn_of_unlabelled
from training.labels import check_label, spellings
from training.table import read_rows

_ALIASES = dict.fromkeys(("rivet", "rivet_no", "rivet_number", "pos", "column"), "position")
log = logging.getLogger(__name__)


class LabelledRow(NamedTuple):
    """A scanned row with a label for each of its rivets."""

    path: Path
    scan: ScanRow
    labels: list[str]  # in the order of scanning
    group: str  # rows that share one stay on the same side of a split

    @property
    def place(self) -> str:
        return f"{self.path}, plate {self.scan.plate}, row {self.scan.row}"


class _LabelLine(NamedTuple):
    """One line of labels.csv."""

    place: str
    label: str
    plate: str
    row: int | None
    position: int | None
    group: str


_Index = Callable[[_LabelLine], list[int]]  # the scans that a line could mean


def labelled_rows(data: Path) -> Iterator[LabelledRow]:
    """Yield the set's rows, a file at a time, since raw pulses are large until they are gated."""
    files = visible_files(data) if data.is_dir() else []
    table = label_table(data, files)
    if not table:
        raise InputError(f"{data}: has no labels.csv; add one with the columns file, row, position and label")
    lines = _label_lines(table, [path for path in files if path.suffix.lower() in SUFFIXES])
    warn_of_unlabelled(
        [path for path in files if path.suffix.lower() in SUFFIXES and path != table and path not in lines]
    )
    names = spellings(line.label for found in lines.values() for line in found)
    for path, found in tqdm(lines.items(), desc="Reading scans", unit="file", file=sys.stderr, disable=None):
        scans = list(read_scan(path))
        by_scan = defaultdict(list)
        fitting = _index(scans, path)
        for line in found:
            by_scan[_scan_of(line, fitting, path)].append(line)
        if len(by_scan) < len(scans):
            log.warning("%s: left out %d rows that have no label", path, len(scans) - len(by_scan))
        for index, row_lines in sorted(by_scan.items()):
            scan = scans[index]
            first = row_lines[0]
            labels = [names[label_key(line.label)] for line in _in_order(row_lines)]
            plate = first.plate or (str(path) if scan.plate == path.stem else scan.plate)
            yield LabelledRow(path, scan, labels, label_key(first.group or plate))


def _label_lines(table: Path, files: list[Path]) -> dict[Path, list[_LabelLine]]:
    by_name = defaultdict(list)
    for path in files:
        relative = path.relative_to(table.parent)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), path.name, path.stem}:
            by_name[label_key(name)].append(path)
    lines = defaultdict(list)
    for place, cells in read_rows(table, ("file", "label"), ("plate", "row", "position", "group"), _ALIASES):
        name = PureWindowsPath(cells["file"]).as_posix()
        matches = by_name[label_key(name)]
        matches = [path for path in matches if path == table.parent / name] or matches
        if len(matches) != 1:
            cause = "several scans are" if matches else "no scan is"
            raise InputError(f"{place}: {cause} named {cells['file']!r}; give its path from {table.parent}")
        check_label(cells["label"], place)
        if label_key(cells["label"]) in ("", SCAN_AGAIN):
            raise InputError(f"{place}: {cells['label']!r} cannot be a label; name the rivet's defect, or write normal")
        try:
            row, position = (row_number(cell) if cell else None for cell in (cells["row"], cells["position"]))
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        lines[matches[0]].append(_LabelLine(place, cells["label"], cells["plate"], row, position, cells["group"]))
    if not lines:
        raise InputError(f"{table}: labels no rivet; add a line for each")
    return dict(sorted(lines.items()))


def _index(scans: list[ScanRow], path: Path) -> _Index:
    """Finds the scans that a line could mean. A file that names no plate or row is whichever the line says."""
    has_plates = scans[0].plate != path.stem or scans[-1].plate != path.stem
    index = defaultdict(list)
    for number, scan in enumerate(scans):
        for key in product({"", label_key(scan.plate)}, {None, scan.row}):
            index[key].append(number)

    def scans_of(line: _LabelLine) -> list[int]:
        plate = label_key(line.plate) if has_plates else ""
        row = line.row if len(scans) > 1 else None
        return index[plate, row]

    return scans_of


def _scan_of(line: _LabelLine, index: _Index, path: Path) -> int:
    matches = index(line)
    if len(matches) != 1:
        cause = f"{len(matches)} rows that fit this line" if matches else "no such plate and row"
        raise InputError(f"{line.place}: {path.name} has {cause}; name one in the columns plate and row")
    return matches[0]


def _in_order(lines: list[_LabelLine]) -> list[_LabelLine]:
    """Numbers may run on through a plate, but a hole in them would move every later label to another rivet."""
    if len({line.row for line in lines}) > 1:
        raise InputError(f"{lines[0].place}: this scan is labelled as several rows; give the scan a column named row")
    if len(lines) > MAX_RIVETS_PER_ROW:
        raise InputError(f"{lines[0].place}: a row has at most {MAX_RIVETS_PER_ROW} rivets; scan shorter rows")
    if all(line.position is None for line in lines):
        return lines
    ordered = sorted(lines, key=lambda line: line.position or 0)
    for expected, line in enumerate(ordered, ordered[0].position or 0):
        if line.position != expected:
            raise InputError(f"{line.place}: this row's positions skip or repeat a number; label each rivet once")
    return ordered
