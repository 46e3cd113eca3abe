"""What an angled camera sees of the conveyor, under poor lamps and through dust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.vision.boxes import Boxes, areas
from hw.source import Image
from training.conveyor.coal import MM_PER_PX, TROUGH_PX, Load, Piece, make_piece

FRAME_PX = (792, 592)
# Four marks on the trough's edges, on the ground and in the frame.
MARKS_MM = ((0, 0), (2000, 0), (2000, 1000), (0, 1000))
MARKS_PX = ((124, 170), (668, 170), (728, 450), (64, 450))
VIEW_MM = (-700, 2700)  # more than the frame shows
_GROUND_PX = ((VIEW_MM[1] - VIEW_MM[0]) // MM_PER_PX, 700)
_TROUGH_TOP_PX = 280
_LEAST_VISIBLE = 0.5  # a lump is labelled once this much of its box is in the frame
_HAZE_PX = (99, 74)


@dataclass
class Lump:
    """An oversized piece of coal, and where it lies on the conveyor."""

    piece: Piece
    size_mm: float
    along_mm: float  # of its trailing edge
    top_px: int


class Scene:
    """One camera and one shift. The coal runs to the right, or to the left if `mirrored`."""

    def __init__(self, rng: np.random.Generator, jitter_px: float = 0.0, mirrored: bool = False) -> None:
        self._rng = rng
        self._load = Load(rng)
        marks = (np.array(MARKS_MM) - [VIEW_MM[0], 0]) / MM_PER_PX + [0, _TROUGH_TOP_PX]
        seen = np.array(MARKS_PX) + rng.uniform(-jitter_px, jitter_px, (4, 2)) + rng.uniform(-3, 3, 2) * jitter_px
        if mirrored:
            seen[:, 0] = FRAME_PX[0] - seen[:, 0]
        self._to_frame = cv2.getPerspectiveTransform(marks.astype(np.float32), seen.astype(np.float32))
        self._surroundings = self._paint_surroundings()
        y, x = np.mgrid[: _HAZE_PX[1], : _HAZE_PX[0]] / _HAZE_PX[0]
        lamps = sum(
            np.exp(-((x - at[0]) ** 2 + (y - 0.75 * at[1]) ** 2) / 0.16) for at in rng.uniform(0.1, 0.9, (2, 2))
        )
        self._light = (rng.uniform(0.22, 0.55) * (0.3 + lamps / np.max(lamps))).astype(np.float32)
        self._tint = np.array([rng.uniform(0.8, 1.05), 1.0, rng.uniform(0.95, 1.15)], np.float32)
        self._clouds = [self._smooth_noise((4 * _HAZE_PX[0], _HAZE_PX[1]), grain) for grain in (22, 9)]
        self._dust = rng.uniform(0.15, 0.65)
        self._wind = rng.uniform(4, 16)
        noise = rng.uniform(1.5, 3.5) * rng.standard_normal((2 * FRAME_PX[1], FRAME_PX[0] + 64))
        self._noise = noise.astype(np.float32)

    def new_lump(self, size_mm: float, along_mm: float) -> Lump:
        piece = make_piece(self._rng, size_mm)
        return Lump(piece, size_mm, along_mm, int(self._rng.integers(TROUGH_PX - piece.mask.shape[0])))

    def render(self, time_s: float, travelled_mm: float, speed_mm_s: float, lumps: Sequence[Lump]) -> Image:
        bed = self._load.view(round(travelled_mm / MM_PER_PX), _GROUND_PX[0])[:, ::-1].copy()
        for lump in lumps:
            lump.piece.paint(bed, self._left_px(lump), lump.top_px)
        ground = self._surroundings.copy()
        smear_px = 1 + round(0.008 * speed_mm_s / MM_PER_PX)  # an exposure of 8 ms
        ground[_TROUGH_TOP_PX : _TROUGH_TOP_PX + TROUGH_PX] = cv2.blur(bed, (smear_px, 1))
        albedo = cv2.warpPerspective(ground, self._to_frame, FRAME_PX, borderMode=cv2.BORDER_REFLECT)
        clouds = [
            np.roll(cloud, int(timing * self._wind * time_s), axis=1)[:, : _HAZE_PX[0]]
            for cloud, timing in zip(self._clouds, (1, 1.6), strict=True)
        ]
        haze = (self._dust * (0.75 + 0.4 * clouds[0] + 0.2 * clouds[1])).clip(0, 0.85)
        light = self._light * np.float32(1 + 0.03 * self._rng.standard_normal())
        y, x = self._rng.integers((FRAME_PX[1], 64))
        grey = albedo * cv2.resize(light * (1 - haze), FRAME_PX) + cv2.resize(light * haze * 120, FRAME_PX)
        grey += self._noise[y : y + FRAME_PX[1], x : x + FRAME_PX[0]]
        return cast(
            Image, cv2.merge([cv2.convertScaleAbs(np.maximum(grey, 0), alpha=gain) for gain in self._tint.tolist()])
        )

    def boxes(self, lumps: Sequence[Lump]) -> tuple[Boxes, NDArray[np.bool_]]:
        """Each lump's box in the frame, and whether enough of it is there to be labelled."""
        whole = np.zeros((len(lumps), 4), np.float32)
        for box, lump in zip(whole, lumps, strict=True):
            outline = cv2.convexHull(cv2.findNonZero(lump.piece.mask.view(np.uint8))).reshape(1, -1, 2)
            placed = outline + np.array([self._left_px(lump), _TROUGH_TOP_PX + lump.top_px], float)
            (seen,) = cv2.perspectiveTransform(placed, self._to_frame)
            box[:] = *seen.min(axis=0), *(seen.max(axis=0) + 1)
        cut = whole.clip(0, np.array(2 * FRAME_PX, np.float32))
        return cut, areas(cut) >= _LEAST_VISIBLE * areas(whole)

    def _left_px(self, lump: Lump) -> int:
        return round((lump.along_mm - VIEW_MM[0]) / MM_PER_PX)

    def _smooth_noise(self, size: tuple[int, int], grain_px: int) -> NDArray[np.float32]:
        coarse = self._rng.standard_normal((size[1] // grain_px + 2, size[0] // grain_px + 2), np.float32)
        return np.asarray(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), np.float32)

    def _paint_surroundings(self) -> Image:
        """The floor with spilt coal, the trough's sides with their bolts, a cable, and the roof supports' feet."""
        rng = self._rng
        width, height = _GROUND_PX
        floor = 50 + 9 * self._smooth_noise(_GROUND_PX, 40) + 7 * self._smooth_noise(_GROUND_PX, 4)
        ground: Image = floor.clip(0, 255).astype(np.uint8)
        for size_mm in 30 * 5 ** rng.random(90) ** 2:
            make_piece(rng, size_mm).paint(ground, *rng.integers((width, height)).tolist())
        for left in range(-int(rng.integers(375)), width, 375):
            foot = ((left, _TROUGH_TOP_PX - 190), (left + int(rng.integers(90, 140)), _TROUGH_TOP_PX - 70))
            cv2.rectangle(ground, *foot, (rng.uniform(70, 150),), cv2.FILLED)
            cv2.rectangle(ground, *foot, (20,), 3)
        for top in (_TROUGH_TOP_PX - 28, _TROUGH_TOP_PX + TROUGH_PX):
            ground[top : top + 28] = rng.normal(rng.uniform(80, 130), 8, (28, width)).clip(0, 255)
            for x in range(int(rng.integers(60)), width, 60):
                cv2.circle(ground, (x, top + 14), 4, (35,), cv2.FILLED)
        along = np.arange(0, width + 10, 10)
        cable = np.column_stack((along, _TROUGH_TOP_PX + TROUGH_PX + 55 + 14 * np.sin(along / 70 + rng.uniform(0, 7))))
        cv2.polylines(ground, [cable.astype(np.int32)], False, (rng.uniform(20, 140),), 9)
        return ground
