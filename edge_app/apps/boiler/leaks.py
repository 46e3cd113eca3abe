"""The judge for leaks: labels, and how well this sensor hears one."""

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
_RECENT_S = 1.8
_GAIN_PERCENTILE = 5
_FAINT_SCORE = 0.2
_FAINT_RISE_DB = 1.0

Levels = NDArray[np.float32]


class LeakJudge(LabelJudge):
    """Judges labels, and says how strong a leak is, so that sensors can be compared.

    A window's scene is the newest hop's band levels.
    """

    fault_noun = "leak"

    def __init__(self, manifest: Manifest, hop_s: float, normal_db: Sequence[float]) -> None:
        super().__init__(manifest, hop_s, _advice)
        self._normal_db = np.array(normal_db, np.float32)
        self._recent_db: deque[Levels] = deque(maxlen=max(1, round(_RECENT_S / hop_s)))

    def update(self, scores_q15: Q15, window: Window) -> list[Event]:
        self._recent_db.append(window.scene)
        return super().update(scores_q15, window)

    def strength_db(self, label: str, rise_db: float | None) -> float | None:
        """A sensor that is not sure enough to alarm may still be the nearest, so it counts if its sound has risen."""
        if label != self.suspect and self.score(label) < _FAINT_SCORE:
            return None
        if rise_db is None:
            rise_db = self._rise_over_training_db()
        return rise_db if label == self.suspect or rise_db >= _FAINT_RISE_DB else None

    def _rise_over_training_db(self) -> float:
        """For a leak that was there from the start. The bands that it raises least tell this sensor's gain."""
        rises_db = np.median(self._recent_db, axis=0) - self._normal_db
        return round(float(rises_db.mean() - np.percentile(rises_db, _GAIN_PERCENTILE)), 1)


def _advice(label: str) -> str:
    bank = label.lower().replace("_", " ")
    if bank in _BANKS:
        return f"This sounds like a leak in the {bank}. Check the make-up water, and listen at this sensor."
    return f"This sounds like '{label}'. Go and listen at this sensor."
