"""Simulated eddy-current pulses beside real ones, both through the device's gating.

python -m benchmarks.accuracy.pulses PULSES.npz PLOT.png

The file has `x`, pulses of 1,001 samples over 10 ms, and each one's `probe`.
"""

import json
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from edge_app.apps.rivets.gates import Gating
from hw.scan_block import GATES
from training.report import new_figure
from training.rivets.physics import LABELS, PULSE_MS, Conditions, scan_row

_FIRST_HALF = slice(0, 480)  # the real drive switches off at 5 ms
_SETTLED = slice(330, 480)


def describe(pulses: NDArray[np.float32]) -> dict[str, list[float]]:
    """The 10th, 50th and 90th percentile of each measure."""
    smooth = uniform_filter1d(pulses[:, _FIRST_HALF], 9, axis=1) - pulses[:, :3].mean(axis=1, keepdims=True)
    transient = smooth - smooth[:, _SETTLED].mean(axis=1, keepdims=True)
    peak = transient[:, :300].argmax(axis=1)
    height = transient[np.arange(len(peak)), peak]
    has_decayed = (transient < height[:, None] / np.e) & (np.arange(transient.shape[1]) > peak[:, None])
    noise = np.diff(pulses[:, _SETTLED], axis=1).std(axis=1) / np.sqrt(2)
    measures = {
        "peak_ms": PULSE_MS[peak],
        "decay_ms": PULSE_MS[has_decayed.argmax(axis=1)] - PULSE_MS[peak],
        "noise_percent_of_peak": 100 * noise / np.abs(smooth).max(axis=1),
        "strongest_gate": 1 + np.abs(Gating().gate(pulses)).argmax(axis=1),
    }
    return {name: np.percentile(values, [10, 50, 90]).round(2).tolist() for name, values in measures.items()}


def main(real_pulses: Path, plot: Path) -> None:
    rng = np.random.default_rng(0)
    rows = [scan_row(rng, [label], Conditions.draw(rng)) for label in LABELS for _ in range(10)]
    over_rivet = np.array([row[len(row) // 2] for row in rows])
    with np.load(real_pulses) as stored:
        sets = {f"real, probe {name}": stored["x"][stored["probe"] == name] for name in np.unique(stored["probe"])}
    sets["simulated"] = over_rivet
    sets["simulated, less bare plate"] = over_rivet - np.array([row[:10].mean(axis=0) for row in rows])
    figure = new_figure()
    shape_axes, gate_axes = figure.subplots(1, 2)
    for name, pulses in sets.items():
        gates = Gating().gate(pulses)
        print(json.dumps({"set": name, "gated": int(np.isfinite(gates).all(axis=1).sum()), **describe(pulses)}))
        shape = np.median(pulses - pulses[:, :1], axis=0)[_FIRST_HALF]
        gate = np.median(gates, axis=0)
        shape_axes.plot(PULSE_MS[_FIRST_HALF], shape / np.abs(shape).max(), label=name)
        gate_axes.plot(np.arange(1, GATES + 1), gate / np.abs(gate).max(), ".-")
    shape_axes.set(xlabel="ms", ylabel="median pulse, over its peak")
    gate_axes.set(xlabel="gate")
    figure.legend(loc="outside lower center", ncols=len(sets), frameon=False)
    figure.savefig(plot, dpi=90)


if __name__ == "__main__":
    typer.run(main)
