"""What the folders of a data set say about it, whatever its kind."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hw.errors import InputError
from hw.text import read_text

_SIMULATED_MARK = "SIMULATED"
_COLLECTED_MARK = "COLLECTED"
log = logging.getLogger(__name__)


def mark_simulated(folder: Path) -> None:
    (folder / _SIMULATED_MARK).write_text("Made by `edgewarden simulate`. Nothing here was recorded.\n")


def is_simulated(file: Path) -> bool:
    return any((folder / _SIMULATED_MARK).is_file() for folder in file.resolve().parents)


def mark_collected(folder: Path, normal: Iterable[str]) -> None:
    heading = "Alarms that crews have marked; spans, boxes and all else are model-labelled. These labels are normal:"
    (folder / _COLLECTED_MARK).write_text("".join(f"{line}\n" for line in (heading, *normal)), encoding="utf-8")


def collected_normal(folder: Path) -> list[str]:
    """The labels that crews gave to the causes of wrong alarms."""
    return read_text(folder / _COLLECTED_MARK).splitlines()[1:] if is_collected(folder) else []


def is_collected(folder: Path) -> bool:
    return (folder / _COLLECTED_MARK).is_file()


def choose_split(data: Path, split: str) -> Path:
    """DATA/train or DATA/test if DATA is split, so that the two are never mixed or taken for classes."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    splits = {path.name.casefold(): path for path in data.iterdir() if path.is_dir()} if data.is_dir() else {}
    if split in splits:
        return splits[split]
    if "train" in splits or "test" in splits:
        raise InputError(f"{data}: is split, but has no {split} folder; name the folder to use")
    return data


def visible_files(folder: Path) -> list[Path]:
    """All files below `folder`, without what macOS and version control leave there."""
    files: list[Path] = []
    seen: set[Path] = set()

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, followlinks=True, onerror=refuse):
        real = Path(parent).resolve()
        if real in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files)


def fingerprint(places: Iterable[Path]) -> str:
    """A digest that changes with any file, but not with a log that is being written among them."""
    digest = hashlib.sha256()
    for path in (path for place in places for path in (visible_files(place) if place.is_dir() else [place])):
        if path.suffix not in (".log", ".out") and path.exists():
            status = path.stat()
            digest.update(repr((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def label_table(data: Path, files: Iterable[Path]) -> Path | None:
    return next((path for path in files if path.parent == data and path.name.lower() == "labels.csv"), None)


def warn_of_unlabelled(files: Sequence[Path]) -> None:
    if files:
        log.warning("Left out %d files that have no label, such as %s", len(files), files[0])
