"""Notices another device that publishes its status under this device's name."""

import math
import time
import uuid

from pydantic_core import from_json

_OVER_AFTER_S = 20.0  # a device that knows of a clash repeats its status several times in this time


class NameClash:
    """Compares the instance in each status on the device's topic with its own."""

    def __init__(self) -> None:
        self.instance = uuid.uuid4().hex[:8]  # of this run; a cloned card would copy anything that is stored
        self.has_ever_held = False
        self._seen_at_s = -math.inf
        self._last_offline = ""

    @property
    def holds(self) -> bool:
        return time.monotonic() - self._seen_at_s < _OVER_AFTER_S

    def take_status(self, message: bytes) -> bool:
        """One that came after this run's own had replaced an earlier run's. Returns whether it is another's."""
        try:
            status = from_json(message)
        except ValueError:
            return False
        if not isinstance(status, dict) or status.get("instance") == self.instance:
            return False
        instance = str(status.get("instance"))
        # The last will of an earlier run may come late, but only once.
        if status.get("status") == "online" or instance == self._last_offline:
            self._seen_at_s = time.monotonic()
            self.has_ever_held = True
        if status.get("status") == "offline":
            self._last_offline = instance
        return True
