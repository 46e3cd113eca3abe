"""Both ends of a single-scale detector: what goes in, and what its output means."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from edge_app.apps.vision.boxes import Detections, suppress
from edge_app.apps.vision.picture import Brightness, Size, enhance, fitted_size, pad_to
from edge_app.core.ewma import Q15
from firmware.manifest import Q15_ONE, Record
from hw.source import Image

# Each cell and anchor gives scores from 0 to 1: x, y, width, height, confidence, and then one for each class
# if there are several.
CONFIDENCE = 4
_REACH_CELLS = 1.5  # how far from the middle of its cell a box's centre may lie
REACH_ANCHORS = 6.0  # how many times larger or smaller than its anchor a side may be
COARSEST_STRIDE = 32
MAX_INPUT_PX = 2048
_MAX_CANDIDATES = 2000


class DetectorSettings(Record):
    """A detector's input size, grid and anchors, as a bundle stores them."""

    input_px: tuple[PositiveInt, PositiveInt]
    stride: int = Field(ge=4, le=COARSEST_STRIDE)
    anchors_px: list[tuple[PositiveFloat, PositiveFloat]] = Field(min_length=1)
    enhance: bool = True
    frame_px: tuple[PositiveInt, PositiveInt]  # of most training images
    taught_boxes: list[tuple[float, float, float, float]] = []  # a sample, as shares of their images' sides

    @model_validator(mode="after")
    def _has_whole_cells(self) -> "DetectorSettings":
        if any(side % COARSEST_STRIDE or side > MAX_INPUT_PX for side in self.input_px):
            raise ValueError(f"input_px must be multiples of {COARSEST_STRIDE}, up to {MAX_INPUT_PX}")
        return self


class Detector:
    """Prepares a picture for the network, and decodes the network's output into boxes."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self.grid = (settings.input_px[1] // settings.stride, settings.input_px[0] // settings.stride)
        rows, columns, anchors = np.indices((*self.grid, len(settings.anchors_px))).reshape(3, -1)
        # One row for each of the network's predictions.
        self.centres_px = ((np.stack((columns, rows), axis=1) + 0.5) * settings.stride).astype(np.float32)
        self.anchors_px = np.array(settings.anchors_px, np.float32)[anchors]
        self.reach_px = np.full((len(anchors), 1), _REACH_CELLS * settings.stride, np.float32)

    def enhanced(self, fitted: Image, brightness: Brightness | None = None) -> Image:
        if not self.settings.enhance:
            return fitted
        return enhance(fitted, brightness or Brightness(fitted))

    def canvas(self, fitted: Image, brightness: Brightness | None = None) -> Image:
        """The picture that the network sees, from one that is already scaled to fit."""
        return pad_to(self.enhanced(fitted, brightness), self.settings.input_px)

    def best_scores_q15(self, scores_q15: Q15) -> Q15:
        """For each class, the score of the surest box in the picture."""
        predictions = scores_q15.reshape(len(self.anchors_px), -1)
        return _class_scores_q15(predictions).max(axis=0)

    def decode(self, scores_q15: Q15, frame_px: Size, floor_q15: int, one_class_each: bool = False) -> Detections:
        """What scores at least `floor_q15`, in the frame's own pixels. An ambiguous object gets a box per class."""
        predictions = scores_q15.reshape(len(self.anchors_px), -1)
        (indices,) = np.nonzero(predictions[:, CONFIDENCE] >= floor_q15)
        scores = _class_scores_q15(predictions[indices])
        rows, classes = np.nonzero(scores >= floor_q15)
        best = np.argsort(-scores[rows, classes], kind="stable")[:_MAX_CANDIDATES]
        rows = rows[best]
        classes = classes[best]
        indices = indices[rows]

        signed = predictions[indices, :CONFIDENCE].astype(np.float32) * np.float32(2 / Q15_ONE) - 1
        centres = self.centres_px[indices] + signed[:, :2] * self.reach_px[indices]
        halves = self.anchors_px[indices] * np.float32(REACH_ANCHORS) ** signed[:, 2:] / 2
        fitted = np.array(2 * fitted_size(frame_px, self.settings.input_px), np.float32)
        boxes = np.hstack((centres - halves, centres + halves)).clip(0, fitted)
        in_picture = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        candidates = Detections(boxes[in_picture], scores[rows, classes][in_picture], classes[in_picture])
        found = suppress(candidates, one_class_each)
        to_frame = np.array(2 * frame_px, np.float32) / fitted
        return found._replace(boxes=found.boxes * to_frame)


def _class_scores_q15(predictions: Q15) -> Q15:
    """A row for each prediction and a column for each class."""
    confidence = predictions[:, CONFIDENCE, None]
    if predictions.shape[1] == CONFIDENCE + 1:
        return confidence
    return confidence * predictions[:, CONFIDENCE + 1 :] >> 15
