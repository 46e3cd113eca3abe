"""Tells from two frames whether the conveyor runs past a lump."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import Boxes, centres, sides
from hw.source import Image

Texture = NDArray[np.float32]

_REACH = 2.0  # how far from the lump's centre to look, in its own sizes
SIDE_PX = 96  # that neighbourhood is scaled to this
_TILES = 6
_LEAST_SIZES_PER_S = 0.5  # a lump that was carried at this speed would not count as resting
_MAX_RESIDUAL_SHARE = 0.6  # a tile has moved if the shift leaves less than this share of the difference
_MOVING_SHARE = 0.25


def runs_past(
    box: Boxes, before: Image, after: Image, elapsed_s: float, is_watched: Callable[[NDArray[np.float32]], bool]
) -> bool:
    """Whether a fair part of the box's surroundings moved one way. Takes grey frames, and a box in their pixels."""
    size_px = float(sides(box).max())
    corners = centres(box) + _REACH * size_px * np.array([[-1], [1]])
    (left, top), (right, bottom) = corners.clip(0, before.shape[::-1]).astype(int).tolist()
    if min(right - left, bottom - top) < _TILES:
        return False
    first, second = (texture_of(frame[top:bottom, left:right]) for frame in (before, after))
    scale_to_frame = np.array([right - left, bottom - top]) / SIDE_PX
    shift = likeliest_shift(first, second)
    if np.hypot(*(shift * scale_to_frame)) < _LEAST_SIZES_PER_S * size_px * elapsed_s:
        return False
    shifted = np.roll(first, shift[::-1], (0, 1))
    residual = tile_means((shifted - second) ** 2)
    difference = tile_means((first - second) ** 2)
    has_moved = residual < _MAX_RESIDUAL_SHARE * difference
    tiles = np.indices((_TILES, _TILES))[::-1].reshape(2, -1).T
    middles_px = (tiles + 0.5) * scale_to_frame * SIDE_PX / _TILES + [left, top]
    is_off_lump = ((middles_px < box[:2]) | (middles_px > box[2:])).any(axis=1)
    is_counted = is_off_lump & [is_watched(middle) for middle in middles_px]
    return bool(is_counted.any() and has_moved[is_counted].mean() >= _MOVING_SHARE)


def texture_of(grey: Image) -> Texture:
    """Fine detail only: drifting dust and flickering lamps have none."""
    scaled = cv2.GaussianBlur(cv2.resize(grey, (SIDE_PX, SIDE_PX)).astype(np.float32), (3, 3), 0)
    return np.asarray(scaled - cv2.blur(scaled, (9, 9)), np.float32)


def likeliest_shift(first: Texture, second: Texture) -> NDArray[np.int64]:
    """Correlating with the difference leaves out whatever stands still, such as the lump and the trough."""
    match = np.fft.irfft2(np.fft.rfft2(second - first) * np.fft.rfft2(first).conj())
    row, column = divmod(int(match.argmax()), SIDE_PX)
    return (np.array([column, row]) + SIDE_PX // 2) % SIDE_PX - SIDE_PX // 2


def tile_means(values: Texture) -> Texture:
    return np.asarray(cv2.resize(values, (_TILES, _TILES), interpolation=cv2.INTER_AREA), np.float32).ravel()
