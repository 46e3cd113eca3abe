"""How many bytes may be under way, so that an event never finds a long queue ahead of it."""

import math

MIN_BYTES = 640  # half a second at 9.6 kbit/s
MAX_BYTES = 16 << 10  # which a link that suddenly slows to that still carries before the keep-alive ends it
_TARGET_DELAY_S = 0.3
_GROWTH = 1.5


class Window:
    """Goes by round trips, which include every buffer on the path. The quickest of them is taken to have met none."""

    def __init__(self) -> None:
        self.size_bytes = MIN_BYTES
        self._quickest_s = math.inf

    def confirmed(self, under_way_bytes: int, round_trip_s: float) -> None:
        """`under_way_bytes` are those of a message and of all that were unconfirmed when it was sent."""
        is_first = self._quickest_s == math.inf
        self._quickest_s = min(self._quickest_s, round_trip_s)
        delay_s = max(round_trip_s - self._quickest_s, 1e-6)
        fitting_bytes = under_way_bytes * _TARGET_DELAY_S / delay_s
        if delay_s > _TARGET_DELAY_S:
            size_bytes = min(self.size_bytes, fitting_bytes)
        elif 2 * under_way_bytes >= self.size_bytes and not is_first:
            size_bytes = min(self.size_bytes * _GROWTH, fitting_bytes)
        else:  # too little was sent to tell
            return
        self.size_bytes = int(min(MAX_BYTES, max(MIN_BYTES, size_bytes)))
