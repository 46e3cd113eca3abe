"""The observations behind an `unusual` alarm, which "This is normal" adds to the baseline."""

from collections import deque

from edge_app.core.baseline.grouping import MIN_OBSERVATIONS
from edge_app.core.baseline.observer import Observation, Observations

_MOST_OBSERVATIONS = 120
_BEFORE_ALARM_S = 15.0


class Stretch:
    """Keeps an alarm's last minute of unusual sound, until the next departure after it begins."""

    def __init__(self) -> None:
        self._kept: deque[Observation] = deque(maxlen=_MOST_OBSERVATIONS)
        self._has_alarmed = False

    def take(self, observation: Observation, was_active: bool, is_active: bool) -> None:
        """The two say whether the departure was confirmed before this observation, and is after it."""
        if not was_active and self._has_alarmed:
            self._kept.clear()
        while not was_active and self._kept and abs(observation.at_s - self._kept[0].at_s) > _BEFORE_ALARM_S:
            self._kept.popleft()
        self._kept.append(observation)
        self._has_alarmed = is_active

    def observations(self) -> Observations | None:
        return Observations.of(self._kept) if len(self._kept) >= MIN_OBSERVATIONS else None
