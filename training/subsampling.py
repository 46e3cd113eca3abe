"""A bounded, even sample of what may be very long."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def spread_over(count: int, at_most: int) -> NDArray[np.int64]:
    """Indices below `count`: all of them, if there are no more than `at_most`."""
    return np.linspace(0, count - 1, min(at_most, count)).round().astype(np.int64)


def thinned(items: Sequence[T], at_most: int) -> list[T]:
    return [items[index] for index in spread_over(len(items), at_most)]
