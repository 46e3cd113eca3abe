"""Whether a fault could be there unnoticed: under a louder sound, in hiss, or behind a sensor that has gone faint."""

import statistics
from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.band_levels import Bands, bands_of, total_db
from edge_app.apps.sound.input_stats import HUM_BANDS, is_plain_hiss
from edge_app.apps.sound.reference_levels import ReferenceLevels
from edge_app.core.presence import Circumstances

_DROP_DB = 4.0  # in a band, which shows that the fault's sound has left it
_MASKING_DB = 4.0
_FAINT_DB = 15.0
_NEW_LABEL_MARGIN_DB = 4.0  # how far a normal label that is new to this sensor may lie above the training's


class MaskingCheck:
    """Compares the levels within the model's window with those of normal work and of the active fault."""

    def __init__(self, reference: ReferenceLevels, checks_per_window: int, is_always_at_work: bool) -> None:
        self._reference = reference
        self._is_always_at_work = is_always_at_work
        # The caller appends each check's total level. A pause in the masking sound shows nothing until the model's
        # whole window lies within it.
        self.window_db: deque[float] = deque(maxlen=checks_per_window)

    def is_masked(self, bands: Bands, label: str) -> bool:
        """Whether all of an active fault's sound may still be there, under more than this normal label brings."""
        reference = self._reference
        for fault_label, fault in reference.faults.items():
            normal_db = fault.faintest_db + _NEW_LABEL_MARGIN_DB
            if label in reference.normal_db:
                normal_db = statistics.median(reference.normal_db[label])
            elif label in reference.trained and fault_label in reference.trained:
                normal_db += total_db(reference.trained[label]) - total_db(reference.trained[fault_label])
            is_louder = max(self.window_db) > max(fault.faintest_db, normal_db) + _MASKING_DB
            if is_louder and (fault.bands - bands)[HUM_BANDS:].max() < _DROP_DB:
                return True
        return False

    def is_faint(self, label: str, circumstances: Circumstances) -> bool:
        """Whether normal work is suddenly far fainter than it was.

        Without an alarm, only a machine that is always at work is known to be steady enough for this.
        """
        if label not in self._reference.normal_db:
            return False
        if not circumstances.alarm_label and not self._is_always_at_work:
            return False
        faults_db = [fault.faintest_db for fault in self._reference.faults.values()]
        before_db = min([statistics.median(self._reference.normal_db[label]), *faults_db])
        return self.window_db[-1] < before_db - _FAINT_DB

    def may_be_hissing_fault(self, stats_db: NDArray[np.float32], knows_rest: bool) -> bool:
        """A fault that hisses adds to the machine's sound, where a dead microphone takes that away."""
        if is_plain_hiss(stats_db):
            return False
        if knows_rest:
            return True
        if not self._reference.recent_work:
            return False
        drops_db = self._reference.recent_work[-1] - bands_of(stats_db)
        return bool(drops_db.max() < 2 * _DROP_DB)
