"""The rivets' plots in the training report."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from edge_app.apps.rivets.gates import Curves
from hw.scan_block import GATES
from training.report import Plot, new_figure
from training.rivets.data import RivetSet

_PANELS_ACROSS = 6
_RIVETS_IN_A_MEAN = 500


def gate_curves(curves: Curves) -> Plot:
    figure = new_figure()
    axes = figure.subplots()
    axes.set_prop_cycle(color=colormaps["viridis"](np.linspace(0, 1, GATES)))
    axes.plot(curves - np.percentile(curves, 50, axis=0), linewidth=0.8)
    axes.set(xlabel="reading", ylabel="volts above the gate's median")
    figure.colorbar(ScalarMappable(Normalize(1, GATES), "viridis"), ax=axes, label="gate")
    return Plot("One row", "Each bump is a rivet. Later gates see deeper, and are weaker.", figure)


def label_means(data: RivetSet) -> Plot:
    rivets, truth = data.training.sample(_RIVETS_IN_A_MEAN)
    features = data.application.features(rivets)
    normal = features[np.isin(truth, [data.labels.index(label) for label in data.normal])].mean(axis=0)
    means = [features[truth == index].mean(axis=0) - normal for index in range(len(data.labels))]
    figure = new_figure()
    limit = np.percentile(np.abs(means), 99)
    rows = math.ceil(len(means) / _PANELS_ACROSS)
    figure.set_figheight(1.3 * rows)
    for index, (label, mean) in enumerate(zip(data.labels, means, strict=True), 1):
        axes = figure.add_subplot(rows, _PANELS_ACROSS, index, xticks=[], yticks=[])
        axes.imshow(mean.T, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        axes.set_title(label, fontsize=8, parse_math=False)
    caption = "Each label's mean input less that of normal rivets: along the scan to the right, later gates downwards."
    return Plot("What sets the labels apart", caption, figure)


def reconstruction(errors: Mapping[str, Mapping[str, Sequence[float]]]) -> Plot:
    figure = new_figure()
    stages = {"swarm": "round of the swarm", "epochs": "epoch of contrastive divergence"}
    shown = [stage for stage in stages if all(curves[stage] for curves in errors.values())]
    for axes, stage in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True):
        for name, curves in errors.items():
            axes.plot(curves[stage], label=name)
        axes.set(xlabel=stages[stage], ylabel="mean squared error")
        axes.locator_params(axis="x", integer=True)
        axes.legend(frameon=False)
    return Plot("Reconstruction", "How well each RBM gives back its own input, whose variance is one.", figure)
