"""Finds a set's recordings and their labels: in labels.csv, in Audacity tracks, or in folder names."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from firmware.labels import label_key
from hw.errors import InputError
from hw.sound_file import SUFFIXES, SoundFileSource
from hw.text import as_label_track, read_text
from training.alarm_scoring import Span
from training.folders import label_table, visible_files, warn_of_unlabelled
from training.labels import check_label, spellings
from training.table import parse_seconds, read_rows

_ROUNDING_S = 0.01  # times are typed or exported rounded
_TIME = re.compile(r"[-+\d.,]+")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    path: Path
    rate_hz: int
    duration_s: float
    spans: list[Span]  # in order, never overlapping
    group: str  # recordings that share one stay on the same side of a split


@dataclass(frozen=True)
class _Claim:
    """A label as the user gave it, not yet checked against its recording."""

    place: str
    label: str
    start_s: float = 0.0
    end_s: float | None = None
    group: str = ""

    def __post_init__(self) -> None:
        check_label(self.label, self.place)


def find_recordings(data: Path, unlabelled: str | None = None) -> list[Recording]:
    """`data` is a folder, or one recording with a label track. `unlabelled` names all other sound."""
    files = visible_files(data) if data.is_dir() else [path for path in data.parent.iterdir() if path.is_file()]
    sounds = [path for path in files if path.suffix.lower() in SUFFIXES] if data.is_dir() else [data]
    table = label_table(data, files)
    claims = _table_claims(table, files) if table else _track_and_folder_claims(data, sounds, files)
    if not sounds and not claims:
        raise InputError(f"{data}: holds no sound files")
    if not any(claims.values()) and unlabelled is None:
        raise InputError(
            f"{data}: its sound has no labels; sort it into a folder per class, "
            "or add Audacity label tracks or a labels.csv"
        )
    if unlabelled is None:
        warn_of_unlabelled([path for path in sounds if not claims.get(path)])
    given = [claim.label for found in claims.values() for claim in found]
    names = spellings(given if unlabelled is None else [*given, unlabelled])
    rest = None if unlabelled is None else names[label_key(unlabelled)]
    return [
        _recording(
            path,
            [replace(claim, label=names[label_key(claim.label)]) for claim in claims.get(path, [])],
            rest,
        )
        for path in sorted({*sounds, *claims})
        if claims.get(path) or rest is not None
    ]


def write_track(recording: Path, spans: Sequence[Span]) -> None:
    recording.with_suffix(".txt").write_text(as_label_track(spans), encoding="utf-8")


def _table_claims(table: Path, files: list[Path]) -> dict[Path, list[_Claim]]:
    by_folded_name = {label_key(str(path)): path for path in files}
    claims: dict[Path, list[_Claim]] = defaultdict(list)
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
        claims[path].append(_Claim(place, row["label"], start_s, end_s, label_key(row["group"])))
    return claims


def _track_and_folder_claims(data: Path, sounds: list[Path], files: list[Path]) -> dict[Path, list[_Claim]]:
    texts = {(path.parent, label_key(path.stem)): path for path in files if path.suffix.lower() == ".txt"}
    tracks = {
        path: track
        for path in sounds
        if (track := texts.get((path.parent, label_key(path.stem))) or texts.get((path.parent, label_key(path.name))))
    }
    folder_of = {path: parts[0] for path in sounds if len(parts := path.relative_to(data).parts) > 1}
    # A folder with label tracks in it is a day or a machine, not a class.
    tracked_folders = {folder_of.get(path) for path in tracks}
    by_folder = {
        path: [_Claim(str(path), folder)] for path, folder in folder_of.items() if folder not in tracked_folders
    }
    return by_folder | {path: _track_claims(track) for path, track in tracks.items()}


def _track_claims(track: Path) -> list[_Claim]:
    lines = [(number, line.strip()) for number, line in enumerate(read_text(track).splitlines(), 1) if line.strip()]
    # A backslash starts a label's frequency range, and lines above the first time are a title.
    rows = [(number, _track_cells(line)) for number, line in lines if not line.startswith("\\")]
    rows = list(dropwhile(lambda row: not any(map(_TIME.fullmatch, row[1][:2])), rows))
    if lines and not rows:
        raise InputError(f"{track}: not a label track, yet named like its recording; rename it or export the labels")
    claims = []
    for number, cells in rows:
        place = f"{track}, line {number}"
        if not 2 <= len(cells) <= 3:
            raise InputError(f"{place}: not a label; write its start, end and name with tabs between them")
        start_s, end_s = parse_seconds(cells[0], place), parse_seconds(cells[1], place)
        if start_s == end_s:
            log.warning("%s: left out a point label, which marks no stretch of sound", place)
        elif len(cells) < 3:
            raise InputError(f"{place}: the label has no name; name it or remove it")
        else:
            claims.append(_Claim(place, cells[2], start_s, end_s))
    return claims


def _track_cells(line: str) -> list[str]:
    """Audacity writes tabs; a track that went through a spreadsheet or was typed may have any separator."""
    for separator in "\t;,":
        cells = [cell.strip().strip('"') for cell in line.split(separator) if cell.strip()]
        if len(cells) > 1 and (separator == "\t" or all(map(_TIME.fullmatch, cells[:2]))):
            return cells
    return line.split(maxsplit=2)


def _recording(path: Path, claims: list[_Claim], rest: str | None) -> Recording:
    with closing(SoundFileSource(path)) as source:
        duration_s, rate_hz = source.duration_s, source.rate_hz
    groups = sorted({claim.group for claim in claims if claim.group})
    if len(groups) > 1:
        raise InputError(f"{claims[0].place}: {path.name} is in the groups {' and '.join(groups)}; give it one")
    spans: list[Span] = []

    def extend(start_s: float, end_s: float, label: str) -> None:
        if spans and spans[-1].label == label and start_s <= spans[-1].end_s:
            spans[-1] = spans[-1]._replace(end_s=max(end_s, spans[-1].end_s))
        else:
            spans.append(Span(start_s, end_s, label))

    covered_s = 0.0
    for claim in sorted(claims, key=lambda claim: claim.start_s):
        end_s = duration_s if claim.end_s is None else claim.end_s
        if max(claim.start_s, end_s) > duration_s + _ROUNDING_S:
            raise InputError(
                f"{claim.place}: the span reaches {max(claim.start_s, end_s):g} s, past the end of "
                f"{path.name} at {duration_s:.3f} s; correct it"
            )
        if claim.end_s is not None and end_s <= claim.start_s:
            raise InputError(f"{claim.place}: the span does not end after it starts; correct it")
        if spans and claim.start_s < covered_s - _ROUNDING_S and claim.label != spans[-1].label:
            raise InputError(f"{claim.place}: '{claim.label}' overlaps '{spans[-1].label}' in {path.name}; correct it")
        if rest is not None and claim.start_s > covered_s:
            extend(covered_s, claim.start_s, rest)
        extend(max(claim.start_s, covered_s), min(end_s, duration_s), claim.label)
        covered_s = spans[-1].end_s
    if rest is not None and covered_s < duration_s:
        extend(covered_s, duration_s, rest)
    return Recording(path, rate_hz, duration_s, spans, groups[0] if groups else str(path))
