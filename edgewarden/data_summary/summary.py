"""Puts together a data set's counts and the warnings of `train`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgewarden.data_summary.counts import DataCounts, Tally, count_images, count_scans, count_sound
from edgewarden.data_summary.kinds import Kind, kind_of_application, kind_of_files, likely_application
from edgewarden.data_summary.training_check import TrainingCheck, captured_warnings, check_training
from training.request import TrainingRequest
from training.run import Source


@dataclass(frozen=True)
class DataSummary:
    """What a data set holds, and what `train` would say of it."""

    kind: Kind
    counts: DataCounts
    application: str  # whose `train` was asked
    check: TrainingCheck

    def as_json(self) -> dict[str, Any]:
        splits = {}
        for name, split in self.counts.splits.items():
            labels = {label: _rounded(split.labels[label]) for label in sorted(split.labels)}
            splits[name] = {**_rounded(split.total), "labels": labels}
        return {
            "kind": self.kind,
            "data": "simulated" if self.counts.is_simulated else "real",
            "splits": splits,
            self.counts.format_name: dict(self.counts.formats.most_common()),
            "application": self.application,
            "warnings": self.check.warnings,
            "refusal": self.check.refusal,
        }


def summarize_data(data: Path, application: str | None, normal: Sequence[str], unlabelled: str | None) -> DataSummary:
    """Raises InputError if the files or their labels cannot be read."""
    kind = kind_of_application(application) if application else kind_of_files(data)
    with captured_warnings():  # the check gives them again
        counts = _count(kind, data, unlabelled)
    labels = _labels_to_train_on(counts)
    application = application or likely_application(kind, labels)
    request = TrainingRequest([Source(path=data, unlabelled=unlabelled)], normal)
    return DataSummary(kind, counts, application, check_training(application, request, next(iter(labels), None)))


def _count(kind: Kind, data: Path, unlabelled: str | None) -> DataCounts:
    if kind == "sound":
        return count_sound(data, unlabelled)
    return count_images(data) if kind == "images" else count_scans(data)


def _labels_to_train_on(counts: DataCounts) -> list[str]:
    """The most plentiful first."""
    tallies = [each for name, split in counts.splits.items() if name != "test" for each in split.labels.items()]
    tallies.sort(key=lambda each: -sum(each[1].amounts.values()))
    return [label for label, _ in tallies]


def _rounded(tally: Tally) -> dict[str, float]:
    return {name: round(amount, 3) for name, amount in tally.amounts.items()}
