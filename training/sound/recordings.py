"""Finds a set's recordings, and checks the labels that were given for each."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from firmware.labels import label_key
from hw.errors import InputError
from hw.sound_file import SUFFIXES, SoundFileSource
from hw.text import as_label_track
from training.alarm_scoring import Span
from training.folders import label_table, visible_files, warn_of_unlabelled
from training.labels import spellings
from training.sound.label_files import GivenLabel, labels_from_table, labels_from_tracks_and_folders

_ROUNDING_S = 0.01  # times are typed or exported rounded


@dataclass(frozen=True)
class Recording:
    """A sound file with its labelled spans."""

    path: Path
    rate_hz: int
    duration_s: float
    spans: list[Span]  # in order, never overlapping
    group: str  # recordings that share one stay on the same side of a split


def find_recordings(data: Path, unlabelled: str | None = None) -> list[Recording]:
    """`data` is a folder, or one recording with a label track. `unlabelled` names all other sound."""
    files = visible_files(data) if data.is_dir() else [path for path in data.parent.iterdir() if path.is_file()]
    sounds = [path for path in files if path.suffix.lower() in SUFFIXES] if data.is_dir() else [data]
    table = label_table(data, files)
    given_labels = labels_from_table(table, files) if table else labels_from_tracks_and_folders(data, sounds, files)
    if not sounds and not given_labels:
        raise InputError(f"{data}: holds no sound files")
    if not any(given_labels.values()) and unlabelled is None:
        raise InputError(
            f"{data}: its sound has no labels; sort it into a folder per class, "
            "or add Audacity label tracks or a labels.csv"
        )
    if unlabelled is None:
        warn_of_unlabelled([path for path in sounds if not given_labels.get(path)])
    used = [given.label for found in given_labels.values() for given in found]
    names = spellings(used if unlabelled is None else [*used, unlabelled])
    rest = None if unlabelled is None else names[label_key(unlabelled)]
    recordings = []
    for path in sorted({*sounds, *given_labels}):
        respelt = [replace(given, label=names[label_key(given.label)]) for given in given_labels.get(path, [])]
        if respelt or rest is not None:
            recordings.append(_recording(path, respelt, rest))
    return recordings


def write_track(recording: Path, spans: Sequence[Span]) -> None:
    """Write the spans beside the recording, as an Audacity label track."""
    recording.with_suffix(".txt").write_text(as_label_track(spans), encoding="utf-8")


def _recording(path: Path, given_labels: list[GivenLabel], rest: str | None) -> Recording:
    with closing(SoundFileSource(path)) as source:
        duration_s = source.duration_s
        rate_hz = source.rate_hz
    groups = sorted({given.group for given in given_labels if given.group})
    if len(groups) > 1:
        raise InputError(f"{given_labels[0].place}: {path.name} is in the groups {' and '.join(groups)}; give it one")
    spans: list[Span] = []

    def extend(start_s: float, end_s: float, label: str) -> None:
        if spans and spans[-1].label == label and start_s <= spans[-1].end_s:
            spans[-1] = spans[-1]._replace(end_s=max(end_s, spans[-1].end_s))
        else:
            spans.append(Span(start_s, end_s, label))

    covered_s = 0.0
    for given in sorted(given_labels, key=lambda given: given.start_s):
        end_s = duration_s if given.end_s is None else given.end_s
        if max(given.start_s, end_s) > duration_s + _ROUNDING_S:
            raise InputError(
                f"{given.place}: the span reaches {max(given.start_s, end_s):g} s, past the end of "
                f"{path.name} at {duration_s:.3f} s; correct it"
            )
        if given.end_s is not None and end_s <= given.start_s:
            raise InputError(f"{given.place}: the span does not end after it starts; correct it")
        if spans and given.start_s < covered_s - _ROUNDING_S and given.label != spans[-1].label:
            raise InputError(f"{given.place}: '{given.label}' overlaps '{spans[-1].label}' in {path.name}; correct it")
        if rest is not None and given.start_s > covered_s:
            extend(covered_s, given.start_s, rest)
        extend(max(given.start_s, covered_s), min(end_s, duration_s), given.label)
        covered_s = spans[-1].end_s
    if rest is not None and covered_s < duration_s:
        extend(covered_s, duration_s, rest)
    return Recording(path, rate_hz, duration_s, spans, groups[0] if groups else str(path))
