"""Where a box is on the conveyor, and how large."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.boxes import Boxes, centres, sides
from hw.errors import InputError

_TAUGHT_PERCENTILE = 2  # the very smallest labels are mistakes
_TAUGHT_MARGIN = 0.9  # a sample's smallest lump is a little larger than the labelling rule
_ENOUGH_BOXES = 10
_SIDE_MIDDLES = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]], np.float32)


class Ground:
    """Maps boxes from the picture onto the plane of the belt, with the site's scale and region of interest."""

    def __init__(self, site: ConveyorSite) -> None:
        self._site = site
        self._outline = np.array(site.roi, np.float32) if site.roi else None
        self._to_mm: NDArray[np.float64] | None = None
        if site.scale:
            px = np.array(site.scale.px, np.float32)
            mm = np.array(site.scale.mm) - np.mean(site.scale.mm, axis=0)
            to_mm = np.asarray(cv2.getPerspectiveTransform(px, mm.astype(np.float32)), np.float64)
            self._to_mm = to_mm * np.sign(to_mm[2] @ [*px[0], 1])  # so that the ground has positive depth
        self.unit = "mm" if site.scale else "px"

    def contains(self, point: NDArray[np.float32]) -> bool:
        return self._outline is None or cv2.pointPolygonTest(self._outline, point.tolist(), False) >= 0

    def sizes(self, boxes: Boxes) -> NDArray[np.floating]:
        """The longer side of each box, through its middle. Beyond the horizon nothing has a size."""
        if self._to_mm is None:
            return sides(boxes).max(axis=1)
        middles = centres(boxes)[:, None] + sides(boxes)[:, None] * _SIDE_MIDDLES
        mapped = middles @ self._to_mm[:, :2].T + self._to_mm[:, 2]
        mm = mapped[..., :2] / np.maximum(mapped[..., 2:], 1e-9)
        sizes_mm = np.linalg.norm(mm[:, 0::2] - mm[:, 1::2], axis=2).max(axis=1)
        is_below_horizon = (mapped[..., 2] > 0).all(axis=1)
        return sizes_mm * is_below_horizon

    def check_limit(self, taught_shares: Boxes) -> None:
        """Refuse a limit that would leave the monitor blind to lumps which the site counts as oversized."""
        limit_mm = self._site.oversize_mm
        frame_px = self._site.frame_px
        if not limit_mm or not frame_px:
            return
        whole_frame = np.array([[0, 0, *frame_px]], np.float32)
        view_mm = self.sizes(whole_frame)[0]
        if 0 < view_mm < limit_mm:
            raise InputError(
                f"oversize_mm = {limit_mm:g} is more than the whole view, which is {view_mm:.4g} mm across; "
                "give the scale in millimetres"
            )
        taught = taught_shares.reshape(-1, 4) * np.tile(whole_frame[0, 2:], 2)
        watched = taught[[self.contains(centre) for centre in centres(taught)]]
        sizes_mm = self.sizes(watched if len(watched) >= _ENOUGH_BOXES else taught)
        if not sizes_mm.any():
            return
        least_mm = _TAUGHT_MARGIN * np.percentile(sizes_mm[sizes_mm > 0], _TAUGHT_PERCENTILE)
        if limit_mm < least_mm:
            raise InputError(
                f"oversize_mm = {limit_mm:g} is below the lumps that the model was taught, so it would miss them; "
                f"set {np.ceil(least_mm):.0f} or more, or label smaller lumps and train again"
            )
