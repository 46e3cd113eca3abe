"""The keys of device.toml that say what a camera sees of the conveyor."""

from itertools import combinations
from typing import Annotated

from pydantic import Field, StrictFloat, StrictInt, field_validator, model_validator

from edge_app.core.site import Site
from firmware.manifest import Record

Point = tuple[StrictFloat, StrictFloat]
FourPoints = Annotated[list[Point], Field(min_length=4, max_length=4)]
Side = Annotated[StrictInt, Field(ge=16, le=16384)]
_FLAT_SINE = 0.02  # three points at an angle of about a degree are on one line


class Scale(Record):
    """Four points on the conveyor: where they are in the frame, and where on the ground."""

    px: FourPoints = Field(description="In the frame.")
    mm: FourPoints = Field(description="On the ground, in the same order.")

    @model_validator(mode="after")
    def _is_a_view(self) -> "Scale":
        triples = zip(combinations(self.px, 3), combinations(self.mm, 3), strict=True)
        turns = [(_turn(*px), _turn(*mm)) for px, mm in triples]
        if min(abs(turn) for pair in turns for turn in pair) < _FLAT_SINE:
            raise ValueError("three of the points are on one line; measure the corners of a rectangle")
        if len({px * mm > 0 for px, mm in turns}) > 1:
            raise ValueError("px and mm do not list the points in the same order")
        return self


class ConveyorSite(Site):
    """Where the conveyor is in the picture, and which lumps raise the alarm."""

    frame_px: tuple[Side, Side] | None = Field(
        default=None, description="The width and height of the frame that roi and scale were read from."
    )
    roi: Annotated[list[Point], Field(min_length=2, max_length=64)] | None = Field(
        default=None,
        description="Two opposite corners, or the corners of an outline. A lump counts once its centre is inside.",
    )
    scale: Scale | None = Field(
        default=None, description="Four points, as `px` in the frame and as `mm` on the ground, in the same order."
    )
    oversize_mm: StrictFloat | None = Field(
        default=None, gt=0, description="The least size that raises the alarm. Needs scale."
    )
    blockage_s: StrictFloat = Field(
        default=2.0, ge=0.5, le=3600, description="How long the conveyor must run past a resting lump for a blockage."
    )

    @field_validator("roi")
    @classmethod
    def _is_an_outline(cls, roi: list[Point]) -> list[Point]:
        if len(roi) == 2:
            (left, top), (right, bottom) = roi
            roi = [(left, top), (right, top), (right, bottom), (left, bottom)]
        if max(abs(_turn(*corners)) for corners in zip(roi, roi[1:], roi[2:], strict=False)) < _FLAT_SINE:
            raise ValueError("it has no area; give two opposite corners, or the corners of an outline")
        for (a, b), (c, d) in combinations(zip(roi, [*roi[1:], roi[0]], strict=True), 2):
            if _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0:
                raise ValueError("its outline crosses itself; list the corners in order around it")
        return roi

    @model_validator(mode="after")
    def _is_measured(self) -> "ConveyorSite":
        if self.oversize_mm and not self.scale:
            raise ValueError("oversize_mm needs a scale; add four measured points")
        points = list(self.roi or ())
        if self.scale:
            points += self.scale.px
        if points and not self.frame_px:
            raise ValueError("roi and scale need frame_px, the width and height of the frame that they were read from")
        width, height = self.frame_px or (0, 0)
        for x, y in points:
            if not (0 <= x <= width and 0 <= y <= height):
                raise ValueError(f"the point [{x:g}, {y:g}] is outside frame_px")
        if self.roi and all(x <= 1 and y <= 1 for x, y in self.roi):
            raise ValueError("roi is in pixels, not shares of the frame")
        return self


def _turn(a: Point, b: Point, c: Point) -> float:
    """The sine of the angle at `a`, whose sign is the side of a-b that `c` lies on."""
    product = complex(b[0] - a[0], a[1] - b[1]) * complex(c[0] - a[0], c[1] - a[1])
    return product.imag / abs(product) if product else 0.0
