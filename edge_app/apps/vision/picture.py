"""From a frame of any size to a network's input."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.source import Image

Size = tuple[int, int]  # width, height

MID_GREY = 128
_DARK_LEVEL = 25
_BRIGHT_LEVEL = 230
_MAX_GAIN = 4.0  # more would turn a dark sensor's noise into texture
_GAMMAS = (0.5, 1.5)
_LEVELS = np.arange(256, dtype=np.float32)

# OpenCV's own threads would compete with inference, and cost more than they save on such small pictures.
cv2.setNumThreads(1)


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def fitted_size(size: Size, within: Size) -> Size:
    scale = min(within[0] / size[0], within[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def fit_into(image: Image, within: Size) -> Image:
    """Scale without changing the shape. Halving first is as smooth as one area resize, and far quicker."""
    target = fitted_size(size_of(image), within)
    while min(image.shape[1] / target[0], image.shape[0] / target[1]) >= 2:
        width = image.shape[1] // 2
        height = image.shape[0] // 2
        even = image[: 2 * height, : 2 * width]
        image = cast(Image, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    if size_of(image) == target:
        return image
    return cast(Image, cv2.resize(image, target))


def blank_cause(grey_level: float) -> str:
    """The health cause for a picture that shows nothing."""
    if grey_level < _DARK_LEVEL:
        return "black"
    if grey_level > _BRIGHT_LEVEL:
        return "washed_out"
    return "covered"


class Brightness:
    """How a picture's grey levels are spread, once a sensor's noise is averaged out."""

    def __init__(self, image: Image) -> None:
        self.grey = cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        counts = cv2.calcHist([cv2.pyrDown(self.grey)], [0], None, [256], [0, 256]).ravel().cumsum()
        levels = counts.searchsorted(counts[-1] * np.array([0.005, 0.03, 0.5, 0.97, 0.995])).tolist()
        self._darkest, self._dark, self.median, self._bright, self._brightest = levels

    @property
    def is_blank(self) -> bool:
        """Flat, or all but black or white: a camera may stamp the time on a picture that shows nothing."""
        return bool(self._brightest - self._darkest <= 3 or self._bright <= 3 or self._dark >= 252)

    @property
    def level_db(self) -> float:
        return round(20 * math.log10(max(self.median, 0.5) / 255), 1)

    def enhancement(self) -> Image:
        """A table that spreads the levels over the whole range, and bends the median towards the middle."""
        span = max(self._brightest - self._darkest, 255 / _MAX_GAIN)
        black = (self._brightest + self._darkest - span) / 2
        median = min(0.99, max(0.01, (self.median - black) / span))
        gamma = min(_GAMMAS[1], max(_GAMMAS[0], math.log(0.5) / math.log(median)))
        # The brightest half per cent keeps some room: it may be the object to be found.
        stretched = ((_LEVELS - black) / span * 0.85 + 0.05).clip(0, 1)
        return np.rint(255 * stretched**gamma).astype(np.uint8)


def enhance(image: Image, brightness: Brightness) -> Image:
    return cast(Image, cv2.LUT(image, brightness.enhancement()))


def pad_to(image: Image, size: Size) -> Image:
    """Pads with grey to the right and below, so that the picture keeps its coordinates."""
    right = size[0] - image.shape[1]
    below = size[1] - image.shape[0]
    return cast(Image, cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(MID_GREY,) * 3))


def centred(pixels: Image) -> NDArray[np.int8]:
    """Subtracts mid grey, which gives what an int8 model takes with no further arithmetic."""
    return (pixels ^ np.uint8(MID_GREY)).view(np.int8)
