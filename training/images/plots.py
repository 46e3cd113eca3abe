"""The report's plots for a detector."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from edge_app.apps.vision.boxes import Boxes
from firmware.manifest import Q15_ONE
from hw.source import Image
from training.images.scoring import MatchedImage, curve, true_classes
from training.report import Plot, add_legend, new_figure
from training.subsampling import spread_over

_COLUMNS = 3
_SHOWN = 9
_STYLES = {"hit": ("#00e676", "-"), "missed": ("#ffd600", "--"), "false": ("#ff1744", "-")}


def precision_recall_plot(images: Sequence[MatchedImage], labels: Sequence[str], on_q15: int) -> Plot:
    figure = new_figure()
    axes = figure.subplots()
    lines = []
    names = []
    for index in np.unique(true_classes(images)):
        points = curve(images, [index])
        (line,) = axes.plot(points.recall, points.precision)
        axes.plot(*points.at(on_q15)[::-1], "o", color=line.get_color())
        lines.append(line)
        names.append(f"{labels[index]}: {points.average_precision:.3f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    add_legend(axes, lines, names)
    caption = f"For each class, with its AP50. The dots are at a confidence of {on_q15 / Q15_ONE:.2f}."
    return Plot("Precision and recall", caption, figure)


def sample_frames_plot(
    pictures: Sequence[Image], images: Sequence[MatchedImage], labels: Sequence[str], on_q15: int
) -> Plot:
    sorted_boxes = [_sort_boxes(image, on_q15) for image in images]
    mistakes = np.array([len(each["missed"][0]) + len(each["false"][0]) for each in sorted_boxes])
    worst_first = np.lexsort((-np.array([len(image.truth.boxes) for image in images]), -mistakes))
    count = min(_SHOWN, len(images))
    shown = worst_first[spread_over(len(images), count)]
    rows = math.ceil(count / _COLUMNS)
    height, width = pictures[shown[0]].shape[:2]
    figure = Figure(figsize=(9, 0.4 + 3 * rows * min(1.3, height / width)), layout="constrained")
    for place, index in enumerate(shown, 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        axes.imshow(pictures[index][..., ::-1], extent=(0, pictures[index].shape[1], pictures[index].shape[0], 0))
        axes.set_axis_off()
        for kind, (boxes, classes) in sorted_boxes[index].items():
            _draw(axes, boxes, kind, [labels[each] if len(labels) > 1 else "" for each in classes])
    keys = [Rectangle((0, 0), 1, 1, fill=False, color=colour, linestyle=style) for colour, style in _STYLES.values()]
    figure.legend(keys, list(_STYLES), loc="outside lower center", ncols=len(_STYLES), frameon=False)
    caption = "Validation images as the network sees them, from the one with most mistakes to the one with fewest."
    return Plot("Hits, misses and false boxes", caption, figure)


def _sort_boxes(image: MatchedImage, on_q15: int) -> dict[str, tuple[Boxes, list[int]]]:
    found, truth, matches = image
    sure = found.scores_q15 >= on_q15
    hit = sure & (matches >= 0)
    false = sure & (matches < 0)
    missed = ~truth.ignored & ~np.isin(np.arange(len(truth.boxes)), matches[hit])
    return {
        "hit": (found.boxes[hit], found.classes[hit].tolist()),
        "missed": (truth.boxes[missed], truth.classes[missed].tolist()),
        "false": (found.boxes[false], found.classes[false].tolist()),
    }


def _draw(axes: Axes, boxes: Boxes, kind: str, names: Sequence[str]) -> None:
    colour, style = _STYLES[kind]
    for (left, top, right, bottom), name in zip(boxes.tolist(), names, strict=True):
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, linestyle=style))
        backing = {"facecolor": "black", "alpha": 0.6, "pad": 1, "linewidth": 0}
        axes.text(left + 2, top + 2, name, color=colour, size=7, va="top", parse_math=False, clip_on=True, bbox=backing)
