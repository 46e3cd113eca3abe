"""Simulated plates of three rows of five rivets, written as an instrument would save them."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_app.apps.rivets.gates import Curves, Gating
from hw.scan_block import GATES
from training.folders import mark_simulated
from training.rivets.physics import LABELS, NORMAL, PITCH_MM, Conditions, scan_row

ROWS = 3
RIVETS_PER_ROW = 5
SPEED_MM_S = 8.0
STEP_MM = 0.4
_PLATES = {"train": 183, "test": 65}
_NORMAL_SHARE = 0.2
_HEADER = ("plate", "row", "time (s)", *(f"gate_{number} (mV)" for number in range(1, GATES + 1)))
_RETURN_S = 1.5
_DEMO_PLATE_S = 32.0  # some four times the real pace
_DEMO_ROWS = (
    (1, (NORMAL, NORMAL, NORMAL, NORMAL, NORMAL), 0.0),
    (2, (NORMAL, "axial_severe", NORMAL, NORMAL, NORMAL), 2.0),  # the probe lifts
    (3, ("foot_cross_mild", NORMAL, NORMAL, "transverse_moderate", NORMAL), 0.0),
    (2, (NORMAL, "axial_severe", NORMAL, NORMAL, NORMAL), 0.0),
)


class Pass(NamedTuple):
    """One simulated pass of the probe along a row, with the rivets' true labels."""

    plate: str
    row: int
    labels: list[str]
    curves: Curves


def plate_passes(rng: np.random.Generator, name: str, conditions: Conditions | None = None) -> Iterator[Pass]:
    conditions = conditions or Conditions.draw(rng)
    for row in range(1, ROWS + 1):
        labels = [
            NORMAL if rng.random() < _NORMAL_SHARE else LABELS[rng.integers(1, len(LABELS))]
            for _ in range(RIVETS_PER_ROW)
        ]
        yield Pass(name, row, labels, Gating().gate(scan_row(rng, labels, conditions, STEP_MM)))


def write_set(folder: Path, seed: int) -> Path:
    """Write train/, test/ and a stream to replay. Returns the stream."""
    rng = np.random.default_rng(seed)
    for split, count in _PLATES.items():
        write_plates(folder / split, rng, count)
    mark_simulated(folder)
    return write_stream(folder, rng, None)


def write_plates(folder: Path, rng: np.random.Generator, count: int) -> None:
    folder.mkdir(parents=True)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as table:
        labels = csv.writer(table)
        labels.writerow(("file", "row", "position", "label"))
        for name in (f"{folder.name}{number:03}" for number in range(1, count + 1)):
            passes = list(plate_passes(rng, name))
            write_scan(folder / f"{name}.csv", passes)
            for each in passes:
                labels.writerows((f"{name}.csv", each.row, *rivet) for rivet in enumerate(each.labels, 1))
    mark_simulated(folder)


def write_stream(folder: Path, rng: np.random.Generator, seconds: float | None) -> Path:
    """Plates with three defects and one row that has to be scanned again, at a pace that fills the time."""
    seconds = seconds or _DEMO_PLATE_S
    passes = []
    for number in range(1, max(1, math.floor(seconds / _DEMO_PLATE_S)) + 1):
        conditions = Conditions.draw(rng)
        for row, labels, hop_mm in _DEMO_ROWS:
            curves = Gating().gate(scan_row(rng, list(labels), conditions, STEP_MM, hop_mm))
            passes.append(Pass(f"P{number}", row, list(labels), curves))
    write_scan(
        folder / "stream.csv", passes, seconds / (len(passes) * (PITCH_MM * RIVETS_PER_ROW / SPEED_MM_S + _RETURN_S))
    )
    return folder / "stream.csv"


def write_scan(path: Path, passes: Sequence[Pass], time_scale: float = 1.0) -> None:
    time_s = 0.0
    with path.open("w", encoding="utf-8") as scan:
        print(*_HEADER, sep=",", file=scan)
        for each in passes:
            times_s = time_s + STEP_MM / SPEED_MM_S * np.arange(len(each.curves))
            line = f"{each.plate},{each.row},%.5f" + ",%.3f" * GATES
            np.savetxt(scan, np.column_stack((time_scale * times_s, 1000 * each.curves)), line)
            time_s = times_s[-1] + _RETURN_S
