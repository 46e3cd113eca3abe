"""Reads the labels of recordings from labels.csv, from Audacity tracks or from folder names."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from firmware.labels import label_key
from hw.errors import InputError
from hw.text import read_text
from training.labels import check_label
from training.table import parse_seconds, read_rows

_TIME = re.compile(r"[-+\d.,]+")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GivenLabel:
    """A label as the user gave it, not yet checked against its recording."""

    place: str
    label: str
    start_s: float = 0.0
    end_s: float | None = None
    group: str = ""

    def __post_init__(self) -> None:
        check_label(self.label, self.place)


def labels_from_table(table: Path, files: list[Path]) -> dict[Path, list[GivenLabel]]:
    by_folded_name = {label_key(str(path)): path for path in files}
    given: dict[Path, list[GivenLabel]] = defaultdict(list)
    for place, row in read_rows(table, ("file", "label"), ("start_s", "end_s", "group")):
        if not row["file"] or not row["label"]:
            raise InputError(f"{place}: needs both a file and a label; fill it in or remove the row")
        path = table.parent / row["file"].replace("\\", "/")
        if not path.is_file():
            if label_key(str(path)) not in by_folded_name:
                raise InputError(f"{place}: there is no file {path}; correct the name or remove the row")
            path = by_folded_name[label_key(str(path))]
        start_s = parse_seconds(row["start_s"], place) if row["start_s"] else 0.0
        end_s = parse_seconds(row["end_s"], place) if row["end_s"] else None
        given[path].append(GivenLabel(place, row["label"], start_s, end_s, label_key(row["group"])))
    return given


def labels_from_tracks_and_folders(data: Path, sounds: list[Path], files: list[Path]) -> dict[Path, list[GivenLabel]]:
    texts = {(path.parent, label_key(path.stem)): path for path in files if path.suffix.lower() == ".txt"}
    tracks = {}
    folder_of = {}
    for path in sounds:
        track = texts.get((path.parent, label_key(path.stem))) or texts.get((path.parent, label_key(path.name)))
        if track:
            tracks[path] = track
        parts = path.relative_to(data).parts
        if len(parts) > 1:
            folder_of[path] = parts[0]
    # A folder with label tracks in it is a day or a machine, not a class.
    tracked_folders = {folder_of.get(path) for path in tracks}
    by_folder = {
        path: [GivenLabel(str(path), folder)] for path, folder in folder_of.items() if folder not in tracked_folders
    }
    return by_folder | {path: _read_track(track) for path, track in tracks.items()}


def _read_track(track: Path) -> list[GivenLabel]:
    lines = [(number, line.strip()) for number, line in enumerate(read_text(track).splitlines(), 1) if line.strip()]
    # A backslash starts a label's frequency range, and lines above the first time are a title.
    rows = [(number, _track_cells(line)) for number, line in lines if not line.startswith("\\")]
    rows = list(dropwhile(lambda row: not any(map(_TIME.fullmatch, row[1][:2])), rows))
    if lines and not rows:
        raise InputError(f"{track}: not a label track, yet named like its recording; rename it or export the labels")
    given = []
    for number, cells in rows:
        place = f"{track}, line {number}"
        if not 2 <= len(cells) <= 3:
            raise InputError(f"{place}: not a label; write its start, end and name with tabs between them")
        start_s = parse_seconds(cells[0], place)
        end_s = parse_seconds(cells[1], place)
        if start_s == end_s:
            log.warning("%s: left out a point label, which marks no stretch of sound", place)
        elif len(cells) < 3:
            raise InputError(f"{place}: the label has no name; name it or remove it")
        else:
            given.append(GivenLabel(place, cells[2], start_s, end_s))
    return given


def _track_cells(line: str) -> list[str]:
    """Audacity writes tabs; a track that went through a spreadsheet or was typed may have any separator."""
    for separator in "\t;,":
        cells = [cell.strip().strip('"') for cell in line.split(separator) if cell.strip()]
        if len(cells) > 1 and (separator == "\t" or all(map(_TIME.fullmatch, cells[:2]))):
            return cells
    return line.split(maxsplit=2)
