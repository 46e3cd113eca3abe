"""A set of scans, and the labels.csv that says what each rivet in them is."""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from tqdm import tqdm

from edge_app.apps.rivets.plates import SCAN_AGAIN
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
    path: Path
    scan: ScanRow
    labels: list[str]  # in the order of scanning
    group: str  # rows that share one stay on the same side of a split

    @property
    def place(self) -> str:
        return f"{self.path}, plate {self.scan.plate}, row {self.scan.row}"


class _Claim(NamedTuple):
    place: str
    label: str
    plate: str
    row: int | None
    position: int | None
    group: str


_Index = Callable[[_Claim], list[int]]  # the scans that a line could mean


def labelled_rows(data: Path) -> Iterator[LabelledRow]:
    """A file at a time, since raw pulses are large until they are gated."""
    files = visible_files(data) if data.is_dir() else []
    if not (table := label_table(data, files)):
        raise InputError(f"{data}: has no labels.csv; add one with the columns file, row, position and label")
    claims = _claims(table, [path for path in files if path.suffix.lower() in SUFFIXES])
    warn_of_unlabelled(
        [path for path in files if path.suffix.lower() in SUFFIXES and path != table and path not in claims]
    )
    names = spellings(claim.label for found in claims.values() for claim in found)
    for path, found in tqdm(claims.items(), desc="Reading scans", unit="file", file=sys.stderr, disable=None):
        scans = list(read_scan(path))
        by_scan, fitting = defaultdict(list), _index(scans, path)
        for claim in found:
            by_scan[_scan_of(claim, fitting, path)].append(claim)
        if len(by_scan) < len(scans):
            log.warning("%s: left out %d rows that have no label", path, len(scans) - len(by_scan))
        for index, row_claims in sorted(by_scan.items()):
            scan, first = scans[index], row_claims[0]
            labels = [names[label_key(claim.label)] for claim in _in_order(row_claims)]
            plate = first.plate or (str(path) if scan.plate == path.stem else scan.plate)
            yield LabelledRow(path, scan, labels, label_key(first.group or plate))


def _claims(table: Path, files: list[Path]) -> dict[Path, list[_Claim]]:
    by_name = defaultdict(list)
    for path in files:
        relative = path.relative_to(table.parent)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), path.name, path.stem}:
            by_name[label_key(name)].append(path)
    claims = defaultdict(list)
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
        claims[matches[0]].append(_Claim(place, cells["label"], cells["plate"], row, position, cells["group"]))
    if not claims:
        raise InputError(f"{table}: labels no rivet; add a line for each")
    return dict(sorted(claims.items()))


def _index(scans: list[ScanRow], path: Path) -> _Index:
    """A file that names no plate or row is whichever the label says."""
    has_plates, index = scans[0].plate != path.stem or scans[-1].plate != path.stem, defaultdict(list)
    for number, scan in enumerate(scans):
        for key in product({"", label_key(scan.plate)}, {None, scan.row}):
            index[key].append(number)
    return lambda claim: index[label_key(claim.plate) if has_plates else "", claim.row if len(scans) > 1 else None]


def _scan_of(claim: _Claim, index: _Index, path: Path) -> int:
    matches = index(claim)
    if len(matches) != 1:
        cause = f"{len(matches)} rows that fit this line" if matches else "no such plate and row"
        raise InputError(f"{claim.place}: {path.name} has {cause}; name one in the columns plate and row")
    return matches[0]


def _in_order(claims: list[_Claim]) -> list[_Claim]:
    """Numbers may run on through a plate, but a hole in them would move every later label to another rivet."""
    if len({claim.row for claim in claims}) > 1:
        raise InputError(f"{claims[0].place}: this scan is labelled as several rows; give the scan a column named row")
    if len(claims) > MAX_RIVETS_PER_ROW:
        raise InputError(f"{claims[0].place}: a row has at most {MAX_RIVETS_PER_ROW} rivets; scan shorter rows")
    if all(claim.position is None for claim in claims):
        return claims
    ordered = sorted(claims, key=lambda claim: claim.position or 0)
    for expected, claim in enumerate(ordered, ordered[0].position or 0):
        if claim.position != expected:
            raise InputError(f"{claim.place}: this row's positions skip or repeat a number; label each rivet once")
    return ordered
