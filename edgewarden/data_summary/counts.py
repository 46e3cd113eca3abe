"""Counts the files and labels of a data set, for each kind of data."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from hw.errors import InputError
from hw.image_file import read_header
from training.folders import choose_split, is_simulated
from training.images.catalogue import find_images
from training.rivets.scans import labelled_rows
from training.sound.recordings import find_recordings

_UNSPLIT = "all"


class Tally:
    """Amounts by name, such as seconds and recordings, in the order in which they were first counted."""

    def __init__(self) -> None:
        self.amounts: dict[str, float] = {}
        self._seen: set[tuple[str, Hashable]] = set()

    def add(self, name: str, amount: float) -> None:
        self.amounts[name] = self.amounts.get(name, 0) + amount

    def add_distinct(self, **things: Hashable) -> None:
        """Count each thing under its keyword, unless it has been counted there before."""
        for name, thing in things.items():
            if (name, thing) not in self._seen:
                self._seen.add((name, thing))
                self.add(name, 1)


@dataclass
class SplitCounts:
    """What one split holds, as a whole and by label."""

    total: Tally = field(default_factory=Tally)
    labels: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))


@dataclass
class DataCounts:
    """What a data set holds."""

    format_name: str  # what `formats` counts by, with its unit
    formats: Counter[str] = field(default_factory=Counter)
    splits: dict[str, SplitCounts] = field(default_factory=lambda: defaultdict(SplitCounts))
    is_simulated: bool = False  # in any part


def count_sound(data: Path, unlabelled: str | None) -> DataCounts:
    counts = DataCounts("rates_hz")
    for name, folder in _split_folders(data).items():
        split = counts.splits[name]
        for recording in find_recordings(folder, unlabelled):
            counts.formats[str(recording.rate_hz)] += 1
            counts.is_simulated |= is_simulated(recording.path)
            for span in recording.spans:
                for tally in (split.total, split.labels[span.label]):
                    tally.add_distinct(recordings=recording.path, groups=recording.group)
                    tally.add("seconds", span.end_s - span.start_s)
    return counts


def count_images(data: Path) -> DataCounts:
    counts = DataCounts("sizes_px")
    # Without a test split, those for testing are some of those for training.
    entries = {entry.image: entry for entry in (*find_images(data, "train"), *find_images(data, "test"))}
    is_split = any(entry.split for entry in entries.values())
    for entry in entries.values():
        split = counts.splits[entry.split or ("train" if is_split else _UNSPLIT)]
        (width, height), _ = read_header(entry.image)
        counts.formats[f"{width}x{height}"] += 1
        counts.is_simulated |= is_simulated(entry.image)
        split.total.add("images", 1)
        split.total.add("boxes", len(entry.marks))
        split.total.add("empty_images", int(not entry.marks))
        for label, boxes in Counter(mark.label for mark in entry.marks).items():
            split.labels[label].add("images", 1)
            split.labels[label].add("boxes", boxes)
    return counts


def count_scans(data: Path) -> DataCounts:
    counts = DataCounts("rivets_per_row")
    for name, folder in _split_folders(data).items():
        split = counts.splits[name]
        for row in labelled_rows(folder):
            counts.formats[str(len(row.labels))] += 1
            counts.is_simulated |= is_simulated(row.path)
            for label in row.labels:
                for tally in (split.total, split.labels[label]):
                    tally.add_distinct(groups=row.group, rows=row.place)
                    tally.add("rivets", 1)
    return counts


def _split_folders(data: Path) -> dict[str, Path]:
    folders = {}
    for split in ("train", "test"):
        try:
            folders[split] = choose_split(data, split)
        except InputError:  # it has only the other one
            continue
    return {_UNSPLIT: data} if data in folders.values() else folders
