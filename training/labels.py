"""A data set's labels: which spelling of each is used, and which of them are normal."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

from firmware.labels import label_key, label_problem, new_label_problem
from firmware.manifest import NO_MACHINE
from hw.errors import InputError


def check_label(label: str, place: str) -> None:
    problem = label_problem(label)
    if problem:
        raise InputError(f"{place}: {problem}")


def check_trainable(data: Path, labels: Iterable[str]) -> None:
    for label in labels:
        problem = new_label_problem(label)
        if problem:
            raise InputError(f"{data}: {problem}")
        if label_key(label) == NO_MACHINE:
            raise InputError(f"{data}: '{NO_MACHINE}' is kept for sound with no machine in it; rename this label")


def check_known(found: Iterable[str], keys: Container[str], labels: Sequence[str], place: object) -> None:
    unknown = [label for label in found if label_key(label) not in keys]
    if unknown:
        raise InputError(f"{place}: the model has no label '{unknown[0]}'; it knows {', '.join(labels)}")


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """The most used spelling of each label, by its key."""
    chosen: dict[str, str] = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0].swapcase())):
        chosen.setdefault(label_key(label), label)
    return chosen


class FirstSpelling(dict[str, str]):
    """Gives each label as it was first met, so that a later set cannot rename an earlier one's."""

    def __call__(self, label: str) -> str:
        return self.setdefault(label_key(label), label)


def choose_limits(
    data: Path, labels: Sequence[str], asked: Mapping[str, float], usual: Mapping[str, float], faults: Container[str]
) -> dict[str, float]:
    """The labels that are normal only for a while, with their seconds.

    `usual` has the application's own, by regular expression. They do not apply to the keys in `faults`.
    """
    by_key = spellings(labels)
    limits_s = {}
    for key, label in by_key.items():
        for pattern, limit_s in usual.items():
            if re.fullmatch(pattern, key) and key not in faults:
                limits_s[label] = limit_s
    for label, limit_s in asked.items():
        if label_key(label) not in by_key:
            raise InputError(f"{data}: has no label '{label}' for --normal-for; its labels are {', '.join(labels)}")
        limits_s[by_key[label_key(label)]] = limit_s
    return limits_s


def choose_normal(
    data: Path, labels: Sequence[str], asked: Sequence[str], default: Sequence[str], needs_fault: bool = True
) -> list[str]:
    """The labels that raise no alarm. `default` applies if the data has its first label."""
    listed = ", ".join(labels)
    if len(labels) < 2 and needs_fault:
        raise InputError(f"{data}: holds only one class ({listed}); add recordings of normal work and of a fault")
    by_key = spellings(labels)
    if asked:
        return match_normal(data, labels, asked, needs_fault)
    if default[0] in by_key:
        return match_normal(data, labels, [key for key in by_key if key in default], needs_fault)
    if "normal" in by_key and set(by_key) <= {"normal", *default}:
        return match_normal(data, labels, list(by_key), needs_fault)
    raise InputError(f"{data}: say with --normal which of these labels raise no alarm: {listed}")


def match_normal(data: Path, labels: Sequence[str], asked: Sequence[str], needs_fault: bool = True) -> list[str]:
    """The labels that were `asked` for as normal, in the data's own spelling and order."""
    by_key = spellings(labels)
    listed = ", ".join(labels)
    unknown = [label for label in asked if label_key(label) not in by_key]
    if unknown:
        raise InputError(f"{data}: has no label '{unknown[0]}' for --normal; its labels are {listed}")
    normal = {by_key[label_key(label)] for label in asked}
    if len(normal) == len(labels) and needs_fault:
        raise InputError(f"{data}: all its labels ({listed}) are normal, so nothing would alarm; add a fault")
    return [label for label in labels if label in normal]
