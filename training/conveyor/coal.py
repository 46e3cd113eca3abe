"""A scraper conveyor's load seen from above, painted a metre at a time."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.source import Image

MM_PER_PX = 4
TROUGH_PX = 250
ORDINARY_MM = (25, 230)
OVERSIZED_MM = (320, 600)
_METRE_PX = 250  # and a flight every metre
_MARGIN_PX = 64  # more than an ordinary piece reaches beyond its metre
_PIECES_PER_METRE = 700


class Piece(NamedTuple):
    """A picture of one piece of coal, and which of its pixels belong to it."""

    grey: Image
    mask: NDArray[np.bool_]

    def paint(self, canvas: Image, left: int, top: int) -> None:
        height, width = self.mask.shape
        x0 = max(0, left)
        y0 = max(0, top)
        x1 = min(canvas.shape[1], left + width)
        y1 = min(canvas.shape[0], top + height)
        if x0 < x1 and y0 < y1:
            part = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
            np.copyto(canvas[y0:y1, x0:x1], self.grey[part], where=self.mask[part])


def make_piece(rng: np.random.Generator, size_mm: float) -> Piece:
    """A faceted piece with a dark rim. Large and small ones look alike: only their size tells them apart."""
    corners = int(rng.integers(6, 10))
    angles = (np.arange(corners) + rng.uniform(-0.35, 0.35, corners)) * 2 * np.pi / corners
    ring = rng.uniform(0.75, 1, corners) * (np.cos(angles) + 1j * rng.uniform(0.6, 1) * np.sin(angles))
    ring = ring * np.exp(2j * np.pi * rng.random())
    crown = ring * rng.uniform(0.3, 0.7, corners) + complex(*rng.uniform(-0.12, 0.12, 2))
    points = np.stack((ring, crown)).view(float).reshape(2, corners, 2)
    points -= points[0].min(axis=0)
    outline, top = np.rint(points * (size_mm / MM_PER_PX - 1) / points[0].max()).astype(np.int32)
    grey = np.zeros(outline.max(axis=0)[::-1] + 1, np.uint8)
    tone = rng.uniform(45, 110) * (1.5 if rng.random() < 0.08 else 1)  # now and then rock, which is paler
    shades = tone * (1 + 0.45 * np.sin(np.angle(ring) + 2.5) + rng.uniform(-0.2, 0.2, corners))
    for index, shade in enumerate(shades.clip(8, 255).tolist()):
        facet = np.array([outline[index - 1], outline[index], top[index], top[index - 1]])
        cv2.fillPoly(grey, [facet], (shade,))
    cv2.fillPoly(grey, [top], (tone * rng.uniform(0.9, 1.3),))
    cv2.polylines(grey, [outline], True, (12,))
    grain = rng.normal(1, 0.13, grey.shape) + 1.5 * (rng.random(grey.shape) < 0.004)  # and glints
    return Piece((grey * grain).clip(0, 255).astype(np.uint8), grey > 0)


class Load:
    """Ordinary coal on flights and a chain, from nearly bare to heaped."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._fines = [make_piece(rng, size_mm) for size_mm in rng.uniform(ORDINARY_MM[0], 75, 120)]
        self._fill = rng.uniform(0.1, 1)
        self._strip = self._bare_metre()[:, :_MARGIN_PX]
        self._strip = np.hstack((self._strip, self._bare_metre()))
        self._start_px = -_MARGIN_PX

    def view(self, start_px: int, width_px: int) -> Image:
        """The stretch of the conveyor from `start_px`, which must never decrease between calls."""
        while self._start_px + self._strip.shape[1] - _METRE_PX - _MARGIN_PX < start_px + width_px:
            self._add_metre()
        passed_px = max(0, start_px - self._start_px - _MARGIN_PX)
        self._strip = self._strip[:, passed_px:]
        self._start_px = self._start_px + passed_px
        return self._strip[:, start_px - self._start_px :][:, :width_px].copy()

    def _bare_metre(self) -> Image:
        steel = self._rng.normal(48, 5, (TROUGH_PX, _METRE_PX)) + self._rng.normal(0, 5, (TROUGH_PX, 1))
        metre = steel.clip(0, 255).astype(np.uint8)
        for x in range(0, _METRE_PX, 25):
            for y in (TROUGH_PX // 2 - 18, TROUGH_PX // 2 + 18):
                cv2.ellipse(metre, (x + 12, y), (14, 5 if x % 50 else 2), 0, 0, 360, (135,), 3)
        cv2.rectangle(metre, (110, 4), (138, TROUGH_PX - 5), (14,), cv2.FILLED)
        cv2.rectangle(metre, (112, 6), (132, TROUGH_PX - 7), (self._rng.uniform(105, 150),), cv2.FILLED)
        return metre

    def _add_metre(self) -> None:
        rng = self._rng
        self._strip = np.hstack((self._strip, self._bare_metre()))
        self._fill = float(np.clip(self._fill + rng.normal(0, 0.15), 0.08, 1))
        coarse_mm = 75 * (ORDINARY_MM[1] / 75) ** rng.random(rng.poisson(24 * self._fill)) ** 1.5
        pieces = [
            self._fines[index] for index in rng.integers(len(self._fines), size=int(_PIECES_PER_METRE * self._fill))
        ]
        buried = len(pieces) * 9 // 10
        pieces[buried:buried] = [make_piece(rng, size_mm) for size_mm in coarse_mm]
        lefts = self._strip.shape[1] - 2 * _METRE_PX + rng.integers(_METRE_PX, size=len(pieces))
        for piece, left, across in zip(pieces, lefts.tolist(), rng.beta(1.4, 1.4, len(pieces)), strict=True):
            piece.paint(self._strip, left, int(across * (TROUGH_PX - piece.mask.shape[0])))
