"""Finds a blockage: an oversized lump that rests while the conveyor runs past it."""

from collections.abc import Sequence

import numpy as np

from edge_app.apps.conveyor.ground import Ground
from edge_app.apps.conveyor.lump_motion import runs_past
from edge_app.apps.conveyor.tracked_lump import Lump
from edge_app.apps.vision.picture import Size
from hw.source import Image

_RESTING_AFTER_S = 0.4
# Between the two frames that are compared
_MIN_INTERVAL_S = 0.07
_MAX_INTERVAL_S = 0.6
_MAX_LUMPS_PER_STEP = 2


class BlockageCheck:
    """Adds up how long the conveyor has run past each resting lump, and marks one as stuck after `blockage_s`."""

    def __init__(self, ground: Ground, blockage_s: float) -> None:
        self._ground = ground
        self._blockage_s = blockage_s
        self._earlier: Image | None = None  # the frame to compare with, while some lump rests
        self._earlier_at_s = 0.0

    def newly_stuck(
        self, lumps: Sequence[Lump], grey: Image, frame_px: Size, at_s: float, step_s: float
    ) -> Lump | None:
        """Takes a frame with its oversized lumps. Returns the one that has just become a blockage, if any."""
        for lump in lumps:
            if not lump.track.unseen_s:
                lump.note_rest(step_s)
        resting = [lump for lump in lumps if lump.rest_s >= _RESTING_AFTER_S]
        # Whatever piles up behind a stuck lump is part of the same blockage.
        if not resting or any(lump.is_stuck for lump in lumps):
            self._earlier = None
            return None

        earlier = self._earlier
        elapsed_s = at_s - self._earlier_at_s
        if earlier is not None and 0 <= elapsed_s < _MIN_INTERVAL_S:
            return None
        self._earlier = grey
        self._earlier_at_s = at_s
        if earlier is None or earlier.shape != grey.shape or not 0 < elapsed_s < _MAX_INTERVAL_S:
            return None

        shrink = np.float32(grey.shape[1] / frame_px[0])
        largest = sorted(resting, key=lambda lump: -lump.size)[:_MAX_LUMPS_PER_STEP]
        for lump in largest:
            box = lump.track.box * shrink
            if runs_past(box, earlier, grey, elapsed_s, lambda point: self._ground.contains(point / shrink)):
                lump.passed_s += elapsed_s
            else:
                lump.passed_s = max(0.0, lump.passed_s - elapsed_s / 2)
            if lump.passed_s >= self._blockage_s:
                lump.is_stuck = True
                return lump
        return None
