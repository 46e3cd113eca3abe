"""Lets the data's boxes choose the input size, the stride and the anchors."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from edge_app.apps.vision.boxes import Boxes, sides, touches_edge
from edge_app.apps.vision.detector import COARSEST_STRIDE, MAX_INPUT_PX, DetectorSettings
from edge_app.apps.vision.picture import Size, fitted_size
from hw.image_file import read_header
from training.conveyor.settings import Settings
from training.images.catalogue import Entry

_SMALL_PERCENTILE = 10
_SMALL_BOX_PX = 32  # what a small box should measure in the input
_COARSE_FROM_PX = 26  # small boxes this large still get cells of their own at stride 16
_MAX_ENLARGEMENT = 1.16
_LEAST_SIDE_PX = 192  # below this, texture is lost however large the boxes
_MAX_PIXELS = 288 * 288  # what fits a step's budget
_TAUGHT_BOXES = 200
_NARROW_SPREAD = 2.2


def plan_detector(entries: Sequence[Entry], settings: Settings, rng: np.random.Generator) -> DetectorSettings:
    sizes = [_upright_size(entry) for entry in entries]
    frame_px = Counter(sizes).most_common(1)[0][0]
    boxed = [
        (mark.box, size) for entry, size in zip(entries, sizes, strict=True) for mark in entry.marks if not mark.crowd
    ]
    shares = np.array([box for box, _ in boxed], np.float32)

    def sides_px(within: Size) -> NDArray[np.float64]:
        return (shares[:, 2:] - shares[:, :2]) * np.array([fitted_size(size, within) for _, size in boxed])

    if settings.input_px:
        scale = settings.input_px / max(frame_px)
    else:
        small_box_px = small_px(sides_px(frame_px))
        scale = _scale(frame_px, small_box_px)
    input_px = _whole_cells(frame_px, scale)
    whole = shares[~touches_edge(shares * np.array(2 * frame_px, np.float32), frame_px)]
    return DetectorSettings(
        input_px=input_px,
        stride=settings.stride or (16 if small_px(sides_px(input_px)) >= _COARSE_FROM_PX else 8),
        anchors_px=fit_anchors(sides_px(input_px), settings.seed),
        enhance=settings.enhance,
        frame_px=frame_px,
        taught_boxes=rng.permutation(whole)[:_TAUGHT_BOXES].astype(float).round(4).tolist(),
    )


def small_px(sides_px: NDArray[np.floating]) -> float:
    """The side of a square with the area of a small box: the tenth percentile."""
    return float(np.percentile(np.sqrt(sides_px.prod(axis=1)), _SMALL_PERCENTILE))


def size_decides(boxes: Boxes) -> bool:
    """Boxes that are all much of a size suggest that smaller objects of the same look were left unlabelled."""
    small, large = np.percentile(sides(boxes).max(axis=1), [_SMALL_PERCENTILE, 100 - _SMALL_PERCENTILE])
    return bool(large < _NARROW_SPREAD * small)


def fit_anchors(sides_px: NDArray[np.float64], seed: int, count: int = 3) -> list[tuple[float, float]]:
    """Cluster the boxes' sides on a log scale. Boxes that are all alike get anchors around their size."""
    logs = np.log(np.maximum(sides_px, 1)).round(2)
    if len(np.unique(logs, axis=0)) < count:
        centres = logs.mean(axis=0) + np.linspace(-0.3, 0.3, count)[:, None]
    else:
        centres = KMeans(count, n_init=5, random_state=seed).fit(logs).cluster_centers_
    return sorted(((width, height) for width, height in np.exp(centres).round(1).tolist()), key=math.prod)


def _scale(frame_px: Size, small_box_px: float) -> float:
    wanted = max(_SMALL_BOX_PX / small_box_px, _LEAST_SIDE_PX / max(frame_px))
    return min(wanted, _MAX_ENLARGEMENT, math.sqrt(_MAX_PIXELS / math.prod(frame_px)))


def _whole_cells(frame_px: Size, scale: float) -> Size:
    """The longer side is rounded down to whole cells, and the shorter one padded."""
    cells = int(np.clip(max(frame_px) * scale / COARSEST_STRIDE + 0.1, 2, MAX_INPUT_PX / COARSEST_STRIDE))
    width, height = (COARSEST_STRIDE * max(1, math.ceil(cells * side / max(frame_px) - 0.1)) for side in frame_px)
    return width, height


def _upright_size(entry: Entry) -> Size:
    stored, orientation = read_header(entry.image)
    return stored[::-1] if orientation > 4 else stored
