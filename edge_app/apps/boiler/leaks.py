"""The judge for leaks: labels, and how far a leak rises above this sensor's own background."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_app.core.events import Event
from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Window
from edge_app.core.label_judge import LabelJudge
from firmware.manifest import Manifest

_BANKS = ("economizer", "reheater", "superheater", "water wall")
_BACKGROUND_EVERY_S = 2.0
_BACKGROUND_KEPT = 150  # five minutes, whose median a passing noise or a leak's first moments do not move
_RECENT_S = 1.8
_GAIN_PERCENTILE = 5
_FAINT_SCORE = 0.2
_FAINT_RISE_DB = 1.0

Levels = NDArray[np.float32]


class LeakJudge(LabelJudge):
    """Judges labels, and keeps its sensor's background so that sensors can be compared.

    A window's scene is the newest hop's band levels.
    """

    fault_noun = "leak"

    def __init__(self, manifest: Manifest, hop_s: float, normal_db: Sequence[float]) -> None:
        super().__init__(manifest, hop_s, _advice)
        self._normal_db = np.array(normal_db, np.float32)
        self._recent_db: deque[Levels] = deque(maxlen=max(1, round(_RECENT_S / hop_s)))
        self._background_db: deque[Levels] = deque(maxlen=_BACKGROUND_KEPT)
        self._background_median_db: Levels | None = None  # computed when it is asked for
        self._background_at_s = -np.inf

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        events = super().update(scores_q15, window)
        self._recent_db.append(window.scene)
        # Smoothed scores start from zero even amid a leak, so the newest label has to be normal too.
        is_background = self.is_quiet and self.likeliest not in self.faults
        if is_background and window.at_s - self._background_at_s >= _BACKGROUND_EVERY_S:
            self._background_db.append(self._recent_db[0])
            self._background_median_db = None
            self._background_at_s = window.at_s
        return events

    def strength_db(self, label: str) -> float | None:
        """A sensor that is not sure enough to alarm may still be the nearest, so it counts if its sound has risen."""
        if label == self.suspect:
            return self._rise_db()
        if self.score(label) >= _FAINT_SCORE:
            rise_db = self._rise_db()
            if rise_db >= _FAINT_RISE_DB:
                return rise_db
        return None

    def _rise_db(self) -> float:
        """The bands' mean rise, which a sensor's gain and response do not change."""
        now_db = np.median(self._recent_db, axis=0)
        if self._background_db:
            if self._background_median_db is None:
                self._background_median_db = np.median(self._background_db, axis=0)
            return round(float(np.mean(now_db - self._background_median_db)), 1)
        # The leak was there from the start. The bands that it raises least tell this sensor's gain.
        rises_db = now_db - self._normal_db
        return round(float(rises_db.mean() - np.percentile(rises_db, _GAIN_PERCENTILE)), 1)


def _advice(label: str) -> str:
    bank = label.lower().replace("_", " ")
    if bank in _BANKS:
        return f"This sounds like a leak in the {bank}. Check the make-up water, and listen at this sensor."
    return f"This sounds like '{label}'. Go and listen at this sensor."
