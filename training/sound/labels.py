"""Settles the labels of a set of recordings: their spelling, and which of them are normal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from firmware.labels import label_key
from firmware.manifest import NO_MACHINE, UNUSUAL
from hw.errors import InputError
from training.labels import FirstSpelling, choose_limits, choose_normal, spellings
from training.request import TrainingRequest
from training.sound.recordings import Recording


def normal_labels(
    data: Path, labels: Sequence[str], request: TrainingRequest, usual: Sequence[str], usual_for_s: Mapping[str, float]
) -> tuple[list[str], dict[str, float]]:
    """The labels that raise no alarm, and the time limits of those that are normal only for a while."""
    if not labels:
        raise InputError(f"{data}: holds only '{NO_MACHINE}'; add recordings of the machine at work")
    if NO_MACHINE in map(label_key, request.normal_for_s):
        raise InputError(f"--normal-for {NO_MACHINE}: a machine may be off for any time; leave it out")
    asked = request.normal_among(labels, usual)
    inherited = {}
    faults = set[str]()
    if request.init:
        earlier = request.init.info
        inherited = {label: s for label, s in earlier.normal_for_s.items() if label_key(label) in spellings(labels)}
        faults = set(spellings(earlier.labels)) - set(spellings([*earlier.normal, *asked]))
    limits_s = choose_limits(data, labels, {**inherited, **request.normal_for_s}, usual_for_s, faults)
    others = [label for label in labels if label not in limits_s]
    if not others:
        raise InputError(f"{data}: all its labels are normal only for a while; add recordings of ordinary work")
    asked = [label for label in asked if label_key(label) not in spellings([*limits_s, NO_MACHINE])]
    lasting = choose_normal(data, others, asked, usual, needs_fault=False)
    return [label for label in labels if label in lasting or label in limits_s], limits_s


def with_one_spelling(sets: Sequence[Sequence[Recording]]) -> list[list[Recording]]:
    """The sets, with each label spelt as in the earliest set that has it."""
    spelt = FirstSpelling({UNUSUAL: UNUSUAL, **dict.fromkeys((NO_MACHINE, "no machine", "no-machine"), NO_MACHINE)})

    def respelt(recording: Recording) -> Recording:
        spans = [span._replace(label=spelt(span.label)) for span in recording.spans]
        return replace(recording, spans=spans)

    return [list(map(respelt, recordings)) for recordings in sets]
