"""Pictures that a program has in memory, as a source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.arrays import as_numbers, as_series, checked_rate_hz
from hw.errors import InputError
from hw.source import STILL_S, Frame

_NAME = "the frames"
_MAX_COLOURS = 4
_MIN_SIDE_PX = 16


class FrameArraySource:
    """Plays arrays as the frames of a video or, without a rate, as photographs."""

    def __init__(self, values: Any, rate_hz: float | None) -> None:
        images = _images(values)
        for image in images:
            _check_image(image)
        self._is_still = rate_hz is None
        self._period_s = STILL_S if rate_hz is None else 1 / checked_rate_hz(rate_hz)
        self._upcoming = enumerate(images, 1)

    def read(self) -> Frame | None:
        for count, image in self._upcoming:
            height, width = image.shape[:2]
            in_colour = np.broadcast_to(np.atleast_3d(image), (height, width, 3)).copy()
            return Frame(in_colour, count * self._period_s, is_still=self._is_still)
        return None

    def close(self) -> None:
        self._upcoming = enumerate(())


def _images(values: Any) -> list[NDArray[Any]]:
    if isinstance(values, list | tuple):
        return as_series(values, 2, _NAME)
    array = as_numbers(values, _NAME)
    has_colour_axis = array.ndim > 2 and array.shape[-1] <= _MAX_COLOURS
    return as_series(array, 3 if has_colour_axis else 2, _NAME)


def _check_image(image: NDArray[Any]) -> None:
    is_picture = image.ndim > 1 and image.shape[2:] in ((), (1,), (3,)) and min(image.shape[:2]) >= _MIN_SIDE_PX
    if not is_picture or image.dtype != np.uint8:
        raise InputError(
            f"{_NAME}: one is {image.dtype.name} of the shape {image.shape}; give uint8 of (height, width, 3), "
            "with blue first as in OpenCV, or of (height, width)"
        )
