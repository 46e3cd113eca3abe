"""A plate's surface as a height over x and y, in millimetres."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from hw.errors import InputError
from training.table import parse_number, read_rows

Floats = NDArray[np.float64]

MAX_POINTS = 100_000
_MAX_DEGREE = 6
_WORTH_A_TERM = 0.8  # more terms must cut the error to this share, or they only follow the measuring noise


class Surface(Protocol):
    """The shape of a plate, over which a scan path is planned."""

    def height_mm(self, x_mm: Floats, y_mm: Floats) -> Floats:
        """NaN where there is no surface."""


@dataclass(frozen=True)
class BentPlate:
    """A plate with a constant curvature and its top at the origin. A positive radius bulges towards the probe."""

    along_radius_mm: float = math.inf
    across_radius_mm: float = math.inf

    def height_mm(self, x_mm: Floats, y_mm: Floats) -> Floats:
        return _sag_mm(x_mm, self.along_radius_mm) + _sag_mm(y_mm, self.across_radius_mm)


def _sag_mm(offset_mm: Floats, radius_mm: float) -> Floats:
    with np.errstate(invalid="ignore"):
        return -(offset_mm**2 / radius_mm) / (1 + np.sqrt(1 - (offset_mm / radius_mm) ** 2))


class MeasuredPlate:
    """A surface fitted to measured points.

    It is the polynomial that best predicts each point from the others. An exact fit would have noisy normals.
    """

    def __init__(self, path: Path) -> None:
        points = _read_points(path)
        self.points_mm = points
        self.low_mm = points[:, :2].min(axis=0)
        self.high_mm = points[:, :2].max(axis=0)
        self.error_mm = math.inf  # the root mean square of those predictions
        if (self.low_mm < self.high_mm).all():
            for degrees in sorted(product(range(1, _MAX_DEGREE + 1), repeat=2), key=lambda pair: (sum(pair), pair)):
                self._try_fit(degrees)
        if self.error_mm == math.inf:
            raise InputError(f"{path}: its points do not span a surface; measure at least six, not all on one line")

    def height_mm(self, x_mm: Floats, y_mm: Floats) -> Floats:
        return self._terms(x_mm, y_mm, self._degrees) @ self._weights

    def _try_fit(self, degrees: tuple[int, ...]) -> None:
        x_mm, y_mm, z_mm = self.points_mm.T
        terms = self._terms(x_mm, y_mm, degrees)
        basis, singular_values, _ = np.linalg.svd(terms, full_matrices=False)
        freedom = 1 - np.square(basis).sum(axis=1)
        if freedom.min() < 1e-6 or singular_values.min() < 1e-3 * singular_values.max():
            return
        weights = np.linalg.lstsq(terms, z_mm, rcond=None)[0]
        error_mm = float(np.sqrt(np.mean(np.square((terms @ weights - z_mm) / freedom))))
        if error_mm + 1e-6 < _WORTH_A_TERM * self.error_mm:
            self.error_mm = error_mm
            self._degrees = degrees
            self._weights = weights

    def _terms(self, x_mm: Floats, y_mm: Floats, degrees: tuple[int, ...]) -> Floats:
        scaled = 2 * (np.stack((x_mm, y_mm), axis=-1) - self.low_mm) / (self.high_mm - self.low_mm) - 1
        orders = np.add.outer(*(np.arange(degree + 1) for degree in degrees)).ravel()
        return legendre.legvander2d(scaled[..., 0], scaled[..., 1], degrees)[..., orders <= max(degrees)]


def _read_points(path: Path) -> Floats:
    points = []
    for place, cells in read_rows(path, ("x_mm", "y_mm", "z_mm"), (), {axis: f"{axis}_mm" for axis in "xyz"}):
        points.append([parse_number(cell, place) for cell in cells.values()])
        if len(points) > MAX_POINTS:
            raise InputError(f"{path}: over {MAX_POINTS:,} points; thin them out")
    if not points:
        raise InputError(f"{path}: holds no point; add a line for each")
    return np.array(points)
