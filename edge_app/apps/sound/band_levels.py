"""Arithmetic on a sound's level in each band of the input check."""

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.input_stats import BAND_SHARES

Bands = NDArray[np.float32]  # in decibels

SAME_SHAPE_DB = 3.0  # two spectra have the same shape if their difference varies by no more than this


def bands_of(stats_db: NDArray[np.float32]) -> Bands:
    """Absolute levels, from the input check's shape and mean level."""
    return stats_db[:-1] + stats_db[-1]


def total_db(bands: Bands) -> float:
    return float(10 * np.log10(10 ** (bands / 10) @ BAND_SHARES))


def missing_db(machine: Bands, floor: Bands) -> float:
    """How much of the machine's power cannot be present in a sound with the levels of `floor`."""
    return total_db(machine) - total_db(np.minimum(machine, floor))
