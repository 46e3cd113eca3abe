"""Samples small blocks of a frame, and measures how they differ between frames."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.source import Image

Patches = NDArray[np.float32]  # a row of grey levels for each
PerPatch = NDArray[np.float32]

_PATCH_PX = 8  # an encoder's block
_ROWS = 16
_COLUMNS = 20
PATCH_COUNT = _ROWS * _COLUMNS
UNCHANGED = 0.01  # differences are mean squares, in grey levels


def patches_of(image: Image) -> Patches:
    """Blocks from all over the picture, at its own resolution: scaling would average the noise away."""
    height = image.shape[0] // _PATCH_PX
    width = image.shape[1] // _PATCH_PX
    if not (height and width):
        return patches_of(np.asarray(cv2.resize(image, (_PATCH_PX, _PATCH_PX)), np.uint8))
    blocks = image[: height * _PATCH_PX, : width * _PATCH_PX].reshape(height, _PATCH_PX, width, _PATCH_PX, 3)
    rows = (2 * np.arange(_ROWS)[:, None] + 1) * height // (2 * _ROWS)
    columns = (2 * np.arange(_COLUMNS) + 1) * width // (2 * _COLUMNS)
    sampled = blocks[rows, :, columns].reshape(-1, _PATCH_PX**2, 3)
    return cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY).astype(np.float32)


def differences(first: Patches, second: Patches) -> PerPatch:
    change = first - second
    return np.einsum("...i,...i", change, change) / _PATCH_PX**2


def median_difference(values: PerPatch) -> float:
    """The median, since a clock in the picture would dominate the mean."""
    return float(np.sort(values)[len(values) // 2])


def differences_from_nearest(patches: Patches, earlier: Iterable[Patches]) -> PerPatch:
    """The differences from whichever earlier frame is most like this one, so that a loop counts as no change."""
    nearest = min(earlier, key=lambda each: cv2.norm(patches, each, cv2.NORM_L1))
    return differences(patches, nearest)


def difference_without_flicker(patches: Patches, previous: Patches) -> float:
    """The mean difference that a flickering lamp does not explain."""
    gains = (patches.mean(axis=1) + 1) / (previous.mean(axis=1) + 1)
    return float(differences(patches, gains[:, None] * (previous + 1) - 1).mean())
