"""Tells whether the belt runs: the same parts of the watched picture keep moving the same way."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.conveyor.lump_motion import SIDE_PX, Texture, likeliest_shift, texture_of, tile_means
from edge_app.apps.conveyor.site import ConveyorSite
from hw.source import Image

_CHECK_S = 0.2
_REMEMBERED_S = 8.0
_LEAST_SPAN_S = 4.0  # from a tile's first movement to its last; a person has passed it sooner
_STOPPED_AFTER_S = 1.5
_LEAST_SHIFT_PX = 0.4
_MAX_RESIDUAL_SHARE = 0.5  # a tile has moved if its flow leaves less than this share of the difference
_LEAST_DIFFERENCE = 0.05  # in squared grey levels
_LEAST_AGREEMENT = 0.7  # the length of the mean of a tile's directions
_RUNNING_SHARE = 0.2  # of the watched tiles
_WHOLE_FRAME = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])

Directions = NDArray[np.complex64]  # for each tile a unit vector, or zero if it did not move


class _Check(NamedTuple):
    at_s: float
    directions: Directions


class BeltMotion:
    """Follows the optical flow in tiles of the region of interest, and decides whether the belt runs."""

    def __init__(self, site: ConveyorSite) -> None:
        outline = np.array(site.roi) / site.frame_px if site.roi else _WHOLE_FRAME
        self._corners = np.array([outline.min(axis=0), outline.max(axis=0)])  # as shares of the frame
        within = (outline - self._corners[0]) / np.ptp(outline, axis=0) * SIDE_PX
        mask = cv2.fillPoly(np.zeros((SIDE_PX, SIDE_PX), np.uint8), [within.astype(np.int32)], (1,))
        cover = tile_means(mask.astype(np.float32))
        self._is_watched = cover >= cover.max() / 2
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._pixels = np.indices((SIDE_PX, SIDE_PX), np.float32)[::-1].transpose(1, 2, 0).copy()
        self._checks: deque[_Check] = deque()
        self._previous: Image | None = None
        self._checked: Texture | None = None
        self.is_moving = False

    def take(self, grey: Image, at_s: float) -> None:
        previous = self._previous
        self._previous = grey
        if previous is None:
            return
        if self._checks and 0 <= at_s - self._checks[-1].at_s < 0.99 * _CHECK_S:
            return
        texture = self._watched_texture(grey)
        # A fast belt can be followed only from one frame to the next, and a slow one only over several.
        directions = self._directions(self._watched_texture(previous), texture)
        if self._checked is not None and np.count_nonzero(directions) < _RUNNING_SHARE * len(directions):
            directions = np.where(directions, directions, self._directions(self._checked, texture))
        self._checked = texture
        self._checks.append(_Check(at_s, directions))
        while not 0 <= at_s - self._checks[0].at_s <= _REMEMBERED_S:
            self._checks.popleft()
        self.is_moving = self._runs(at_s)

    def _watched_texture(self, grey: Image) -> Texture:
        (left, top), (right, bottom) = (self._corners * (np.array(grey.shape[::-1]) - 1)).astype(int)
        return texture_of(grey[top : bottom + 1, left : right + 1])

    def _directions(self, before: Texture, after: Texture) -> Directions:
        gain = 30 / (float(after.std()) + 0.1)  # the flow is found on bytes
        first, second = (cv2.convertScaleAbs(each, alpha=gain, beta=128) for each in (before, after))
        guess = np.full(self._pixels.shape, likeliest_shift(before, after), np.float32)  # reaches further than the flow
        flow = self._flow.calc(first, second, guess)
        followed = cv2.remap(after, self._pixels + flow, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        difference = tile_means((after - before) ** 2)
        is_explained = tile_means((followed - before) ** 2) < _MAX_RESIDUAL_SHARE * difference
        shifts = tile_means(np.asarray(flow, np.float32)).view(np.complex64)
        lengths_px = np.abs(shifts)
        has_moved = is_explained & (difference > _LEAST_DIFFERENCE) & (lengths_px >= _LEAST_SHIFT_PX) & self._is_watched
        return has_moved * shifts / np.maximum(lengths_px, _LEAST_SHIFT_PX)

    def _runs(self, now_s: float) -> bool:
        ages_s = now_s - np.array([[check.at_s] for check in self._checks])
        directions = np.array([check.directions for check in self._checks])
        has_moved = directions != 0
        first_age_s = np.where(has_moved, ages_s, 0).max(axis=0)
        last_age_s = np.where(has_moved, ages_s, _REMEMBERED_S).min(axis=0)
        is_one_way = np.abs(directions.sum(axis=0)) >= _LEAST_AGREEMENT * has_moved.sum(axis=0)
        is_running = is_one_way & (first_age_s - last_age_s >= _LEAST_SPAN_S)
        still_runs = is_running & (last_age_s < _STOPPED_AFTER_S)
        return bool(still_runs.sum() >= _RUNNING_SHARE * self._is_watched.sum())
