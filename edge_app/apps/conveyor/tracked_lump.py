"""What is known of one lump while it is in view."""

import math
from dataclasses import dataclass

from edge_app.apps.vision.tracks import Track

# In the lump's own sizes: how far it may rock and still be at rest, and how far it must go to be free again.
_ROCKING = 0.2
_FREED = 0.6


@dataclass(eq=False)
class Lump:
    """A track with its measured size, its time at rest, and what has been announced of it."""

    track: Track
    # In the unit of `Ground`: the mean while it was in full view, and until then the most that was seen of it
    size: float = 0.0
    whole_sightings: int = 0
    sure_s: float | None = None  # how long its score has stayed at the on-threshold, once it has reached that
    waited_s: float = 0.0
    is_oversized: bool = False
    is_announced: bool = False  # false for a second box on a lump that has had its event
    rest_point: complex = math.inf
    rest_s: float = 0.0
    passed_s: float = 0.0  # how long the conveyor has run past it
    is_stuck: bool = False

    def measure(self, size: float, is_cut: bool) -> None:
        if not is_cut:
            self.whole_sightings += 1
            self.size += (size - self.size) / self.whole_sightings
        elif not self.whole_sightings:
            self.size = max(self.size, size)

    def note_sure(self, step_s: float) -> None:
        self.sure_s = 0.0 if self.sure_s is None else self.sure_s + step_s

    def note_rest(self, step_s: float) -> None:
        left, top, right, bottom = self.track.box.tolist()
        centre = complex(left + right, top + bottom) / 2
        size_px = max(right - left, bottom - top)
        max_shift = _FREED if self.is_stuck else _ROCKING
        if abs(centre - self.rest_point) > size_px * max_shift:
            self.rest_point = centre
            self.rest_s = 0.0
            self.passed_s = 0.0
            self.is_stuck = False
        else:
            self.rest_s += step_s
