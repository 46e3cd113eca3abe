"""RUN/report.html: one file, with its plots inside."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from training.run import REPORT, Run
from training.subsampling import spread_over

_MOST_MAPPED_EXAMPLES = 600
_SIMULATED = "This model was trained on simulated data. It says nothing about a real machine."


@dataclass(frozen=True)
class Plot:
    """A figure in the report, with its heading and caption."""

    title: str
    caption: str
    figure: Figure

    @property
    def png_base64(self) -> str:
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=110)
        return base64.b64encode(image.getvalue()).decode()


def new_figure() -> Figure:
    return Figure(figsize=(9, 3.8), layout="constrained")


def add_legend(axes: Axes, artists: Sequence[Any], labels: Sequence[str]) -> None:
    """A legend beside the plot, in which labels stay text even if they hold a dollar sign."""
    legend = axes.legend(artists, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def learning_curves(history: Mapping[str, Sequence[float]], kept_epoch: int, caption: str) -> Plot:
    figure = new_figure()
    epochs = np.arange(1, len(history["loss"]) + 1)
    (other,) = {key.removeprefix("val_") for key in history} - {"loss"}
    for axes, key in zip(figure.subplots(1, 2), ("loss", other), strict=True):
        if key in history:
            axes.plot(epochs, history[key], "C0.-", label="training")
        axes.plot(epochs, history[f"val_{key}"], "C1.-", label="validation")
        axes.axvline(kept_epoch, color="grey", linestyle=":", label="weights kept")
        axes.set(xlabel="epoch", ylabel=key)
        axes.locator_params(axis="x", integer=True)
        axes.legend(frameon=False)
    return Plot("Learning curves", caption, figure)


def embedding_map(embeddings: NDArray[Any], truth: NDArray[np.int64], labels: Sequence[str], seed: int) -> Plot:
    mapped = spread_over(len(truth), _MOST_MAPPED_EXAMPLES)
    embeddings = embeddings[mapped]
    truth = truth[mapped]
    points = TSNE(perplexity=min(30, (len(truth) - 1) / 3), random_state=seed).fit_transform(embeddings)
    figure = new_figure()
    axes = figure.subplots()
    dots = [axes.plot(*points[truth == index].T, ".", alpha=0.7)[0] for index in range(len(labels))]
    axes.set(xticks=[], yticks=[])
    add_legend(axes, dots, labels)
    caption = "Validation examples as the network's last hidden layer sees them. Mixed colours are classes it confuses."
    return Plot("t-SNE", caption, figure)


def write_report(run: Run, notes: Sequence[str], plots: Sequence[Plot]) -> None:
    notes = [_SIMULATED, *notes] if run.info.data == "simulated" else notes
    pages = Environment(loader=PackageLoader("training", "."), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("report.html").render(
        info=run.info, figures=run.info.figures["validation"], notes=notes, plots=plots
    )
    (run.folder / REPORT).write_text(page, encoding="utf-8")
