"""A rivet model's accuracy against simulated noise and lift-off, out to where it breaks.

python -m benchmarks.accuracy.rivet_limits MODEL.ewb PLOT.png [--plates 40]
"""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from firmware.bundle import read_bundle
from hw.scan_block import Reading
from hw.scan_file import ScanRow
from training.report import new_figure
from training.rivets.evaluate import score_rows
from training.rivets.physics import NOISE_V, Conditions
from training.rivets.scans import LabelledRow
from training.rivets.simulator import plate_passes

_NOISE_FACTORS = (0.125, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 16)
_LIFT_OFFS_MM = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 1.0, 1.5)


def _rows(plates: int, seed: int, changes: dict[str, float]) -> Iterator[LabelledRow]:
    """The same rivets at every point of a curve."""
    rng = np.random.default_rng(seed)
    for number in range(plates):
        for each in plate_passes(rng, str(number), replace(Conditions.draw(rng), **changes)):
            readings = [Reading(volts, tick) for tick, volts in enumerate(each.curves)]
            scan = ScanRow(each.plate, each.row, readings, [math.nan] * len(readings))
            yield LabelledRow(Path(), scan, each.labels, each.plate)


def main(model: Path, plot: Path, plates: int = 40, seed: int = 2028) -> None:
    bundle = read_bundle(model)
    figure = new_figure()
    sweeps = (
        ("noise, times the usual", "noise_v", _NOISE_FACTORS, NOISE_V, (1 / 1.4, 1.4)),
        ("lift-off (mm)", "lift_off_mm", _LIFT_OFFS_MM, 1.0, (0.35, 0.65)),
    )
    for axes, (title, key, values, unit, trained) in zip(figure.subplots(1, 2, sharey=True), sweeps, strict=True):
        points = []
        for value in values:
            figures = score_rows(bundle, _rows(plates, seed, {key: value * unit}))
            count = figures.get("items", 0) + figures["scan_again"]
            shares = {
                "right": figures["accuracy"],
                "scan again": figures["scan_again"] / count,
                "defect passed": figures.get("missed", 0) / count,
            }
            points.append(shares)
            print(json.dumps({title: value, **{name: round(share, 4) for name, share in shares.items()}}), flush=True)
        for name, colour in zip(points[0], ("C2", "C1", "C3"), strict=True):
            axes.plot(values, [100 * point[name] for point in points], f"{colour}.-", label=name)
        axes.axvspan(*trained, color="0.9", label="as in training")
        axes.set(xlabel=title)
    noise_axes = figure.axes[0]
    noise_axes.set_xscale("log", base=2)
    noise_axes.xaxis.set_major_formatter("{x:g}")
    noise_axes.set(ylabel="% of simulated rivets")
    noise_axes.legend(frameon=False)
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    typer.run(main)
