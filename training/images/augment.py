"""Augments training pictures: flips, zoom, mosaics, light, blur and noise."""

from collections.abc import Callable, Sequence
from typing import Literal, cast

import cv2
import numpy as np
from pydantic import Field

from edge_app.apps.vision.boxes import Boxes, areas, sides
from edge_app.apps.vision.picture import MID_GREY, Size, pad_to, size_of
from firmware.manifest import Record
from hw.source import Image
from training.images.samples import Sample, StoredSample, Truth

# What a crop leaves of a box is still the object if it is most of it, or as large as the larger whole ones.
# Labellers differ on anything less, so it is taught neither way: the images' own edges show what they did.
_LEAST_VISIBLE = 0.8
_LARGER_PERCENTILE = 60
_LEAST_SIDE_PX = 3
_STRETCH = 1.15


class Augmentation(Record):
    """The `--set` keys that say how training pictures are varied."""

    uncropped_share: float = Field(
        default=0.35,
        ge=0,
        le=1,
        description="The share of pictures that are only flipped and relit. Unless set, 0.6 where size decides what "
        "gets a box.",
    )
    mosaic_share: float = Field(
        default=0.6, ge=0, le=1, description="Of the other pictures, the share that is made from four images."
    )
    zoom: float = Field(
        default=1.3,
        ge=1,
        le=4,
        description="The most zoom, in or out. Unless set, 1.05 where size decides what gets a box.",
    )
    flips: Literal["none", "sideways", "both", "turns"] = Field(
        default="turns",
        description="How pictures are flipped; `turns` adds quarter turns. Unless set, the data may lower it to "
        "`sideways`. Lower it if direction tells classes apart.",
    )
    colour: float = Field(
        default=1.0,
        ge=0,
        le=2,
        description="The strength of changes to light and colour, and how often blur and noise are added.",
    )


class Mosaic:
    """An endless supply of augmented pictures, each with its boxes."""

    def __init__(
        self,
        samples: Sequence[Sample | StoredSample],
        size: Size,
        settings: Augmentation,
        rng: np.random.Generator,
        enhance: Callable[[Image], Image] = lambda image: image,
    ) -> None:
        self._samples = samples
        self._enhance = enhance
        self._size = size
        self._settings = settings
        self._rng = rng
        box_areas = np.concatenate([areas(sample.truth.boxes) for sample in samples])
        self._larger_area = np.percentile(box_areas, _LARGER_PERCENTILE)
        self._upcoming: list[int] = []

    def draw(self) -> Sample:
        """One image, whole or zoomed, or parts of four around a random point. Each has its own flips and light."""
        if self._rng.random() < self._settings.uncropped_share:
            image, truth = self._flipped(self._next(), must_fit=True)
            return Sample(self._degraded(pad_to(self._relit(image), self._size)), truth)
        width, height = self._size
        panes = [(0, 0, width, height)]
        if self._rng.random() < self._settings.mosaic_share:
            x, y = (self._rng.uniform(0.25, 0.75, 2) * self._size).astype(int).tolist()
            panes = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        canvas = np.empty((height, width, 3), np.uint8)
        truths = []
        for left, top, right, bottom in panes:
            image, truth = self._view(self._flipped(self._next()), (right - left, bottom - top))
            canvas[top:bottom, left:right] = image
            truths.append(truth._replace(boxes=truth.boxes + np.array([left, top, left, top], np.float32)))
        return Sample(self._degraded(canvas), Truth(*map(np.concatenate, zip(*truths, strict=True))))

    def _next(self) -> Sample:
        if not self._upcoming:
            self._upcoming = self._rng.permutation(len(self._samples)).tolist()
        sample = self._samples[self._upcoming.pop()]
        return _without_crowds(Sample(self._enhance(sample.image), sample.truth))

    def _flipped(self, sample: Sample, must_fit: bool = False) -> Sample:
        image = sample.image
        boxes = sample.truth.boxes.copy()
        allowed = ("none", "sideways", "both", "turns").index(self._settings.flips)
        sideways, upside_down, transposed = (self._rng.random(3) < 0.5) & (np.arange(3) < allowed)
        if sideways:
            image = cast(Image, cv2.flip(image, 1))
            boxes[:, [0, 2]] = image.shape[1] - boxes[:, [2, 0]]
        if upside_down:
            image = cast(Image, cv2.flip(image, 0))
            boxes[:, [1, 3]] = image.shape[0] - boxes[:, [3, 1]]
        if transposed and not (must_fit and max(image.shape[:2]) > min(self._size)):
            image = cast(Image, cv2.transpose(image))
            boxes = boxes[:, [1, 0, 3, 2]]
        return Sample(image, sample.truth._replace(boxes=boxes))

    def _view(self, sample: Sample, pane: Size) -> Sample:
        zoom = self._settings.zoom
        rng = self._rng
        scale = zoom ** rng.uniform(-1, 1) * min(_STRETCH, zoom**0.5) ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
        slack = np.array(pane) - scale * size_of(sample.image)
        shift = slack * rng.random(2) + rng.uniform(-0.04, 0.04, 2) * pane
        # OpenCV counts from the middle of the first pixel, and boxes from its corner.
        matrix = np.column_stack((np.diag(scale), shift + (scale - 1) / 2))
        image = cv2.warpAffine(self._relit(sample.image), matrix, pane, borderValue=(MID_GREY,) * 3)
        whole: Boxes = (sample.truth.boxes * np.tile(scale, 2) + np.tile(shift, 2)).astype(np.float32)
        seen = whole.clip(0, np.array(2 * pane, np.float32))
        kept = sides(seen).min(axis=1) >= _LEAST_SIDE_PX
        is_ambiguous = areas(seen) < np.minimum(_LEAST_VISIBLE * areas(whole), self._larger_area)
        return Sample(cast(Image, image), Truth(seen[kept], sample.truth.classes[kept], is_ambiguous[kept]))

    def _relit(self, image: Image) -> Image:
        """The image with random gamma, contrast, brightness, saturation and tint."""
        gamma, contrast, brightness, saturation, *tint = self._settings.colour * self._rng.uniform(-1, 1, 7)
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        mixed = cv2.addWeighted(image, 1 + 0.5 * saturation, grey, -0.5 * saturation, 0)
        levels = np.linspace(0, 1, 256)[:, None] ** (1.35**gamma) * 1.06 ** np.array(tint)
        table = 255 * ((levels - 0.5) * 1.35**contrast + 0.5 + 0.1 * brightness)
        return cast(Image, cv2.LUT(mixed, np.rint(table).clip(0, 255).astype(np.uint8)[None]))

    def _degraded(self, image: Image) -> Image:
        """The image, now and then blurred or noisy."""
        blurred, noisy = self._rng.random(2) < 0.12 * self._settings.colour
        if blurred:
            image = cast(Image, cv2.GaussianBlur(image, (0, 0), self._rng.uniform(0.4, 1.0)))
        if noisy:
            noise = self._rng.standard_normal((*image.shape[:2], 1), np.float32) * self._rng.uniform(2, 9)
            image = (image + noise).clip(0, 255).astype(np.uint8)
        return image


def _without_crowds(sample: Sample) -> Sample:
    """A crowd is neither one object nor background, so it is painted out."""
    boxes, classes, crowd = sample.truth
    if not crowd.any():
        return sample
    hidden = np.zeros(sample.image.shape, bool)
    for is_crowd in (True, False):
        for left, top, right, bottom in np.rint(boxes[crowd == is_crowd]).astype(int):
            hidden[top:bottom, left:right] = is_crowd
    return Sample(
        np.where(hidden, np.uint8(MID_GREY), sample.image), Truth(boxes[~crowd], classes[~crowd], crowd[~crowd])
    )
