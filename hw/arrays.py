"""The checks that all input from a program's memory gets, whatever its sensor."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.errors import InputError


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """An array of real numbers that is not empty. One that is an array already is not copied."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: cannot be made into one array; give parts of equal length") from error
    if array.dtype.kind not in "fiu" or not array.ndim:
        given = array.dtype.name if isinstance(values, np.ndarray) and array.ndim else type(values).__name__
        raise InputError(f"{name}: got {given}; give a path, or an array or list of real numbers")
    if not array.size:
        raise InputError(f"{name}: got an empty array")
    return array


def as_series(values: Any, item_axes: int, name: str) -> list[NDArray[Any]]:
    """One item or several, as a list. The items of a list may differ in size."""
    if isinstance(values, list | tuple) and values and as_numbers(values[0], name).ndim >= item_axes:
        return [as_numbers(item, name) for item in values]
    array = as_numbers(values, name)
    return list(array) if array.ndim > item_axes else [array]


def checked_rate_hz(rate_hz: object) -> float:
    if not isinstance(rate_hz, Real) or not 0 < float(rate_hz) < math.inf:
        raise InputError(f"rate_hz: {rate_hz!r} is not a rate; give a number above 0")
    return float(rate_hz)
