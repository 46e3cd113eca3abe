"""What the machine is known to sound like: from training, at work on this sensor, and with the active fault."""

import math
import statistics
from collections import defaultdict, deque

import numpy as np

from edge_app.apps.sound.band_levels import Bands, bands_of, total_db
from edge_app.apps.sound.input_stats import BAND_SHARES
from edge_app.core.presence import Circumstances
from firmware.labels import is_idle
from firmware.manifest import NO_MACHINE, UNUSUAL, Manifest

_WORK_CHECKS = 15
_FAULT_CHECKS = 25


class FaultLevels:
    """The band levels of one fault. A single check may hold other sound too, or the fault's end, so several count."""

    def __init__(self) -> None:
        self._checks: deque[Bands] = deque(maxlen=_FAULT_CHECKS)
        self.faintest_db = math.inf  # over the whole alarm, so that a fault's slow growth is not forgotten

    @property
    def is_known(self) -> bool:
        return len(self._checks) > 3

    @property
    def bands(self) -> Bands:
        """Each band's lower quartile."""
        return np.sort(self._checks, axis=0)[(len(self._checks) + 1) // 4]

    def take(self, bands: Bands) -> None:
        self._checks.append(bands)
        level_db = statistics.median_high(total_db(each) for each in list(self._checks)[-3:])
        self.faintest_db = min(self.faintest_db, level_db) if self.is_known else level_db


class ReferenceLevels:
    """The band levels that the checks for rest and masking compare new sound with."""

    def __init__(self, manifest: Manifest) -> None:
        self._fault_labels = set(manifest.faults)
        self.idle_labels = {label for label in manifest.normal if is_idle(label)}
        self.trained = {label: bands_of(np.array(each.own.centre)) for label, each in manifest.familiar.items()}
        not_work = (*self.idle_labels, NO_MACHINE, UNUSUAL)
        self.trained_work = [bands for label, bands in self.trained.items() if label not in not_work]
        self.recent_work: deque[Bands] = deque(maxlen=_WORK_CHECKS)
        # By label, as last measured while no alarm was active
        self.normal: dict[str, deque[Bands]] = defaultdict(lambda: deque(maxlen=_WORK_CHECKS))
        self.normal_db: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WORK_CHECKS))
        self.faults: dict[str, FaultLevels] = defaultdict(FaultLevels)  # during the active alarm
        self.stored_fault_db: list[float] = []  # the first fault's bands, to be stored with the alarm

    @property
    def machine_at_work(self) -> list[Bands]:
        """The best estimates of the sound that the machine would make if it were at work."""
        if self.faults:
            return [fault.bands for fault in self.faults.values()]
        if self.recent_work:
            return [np.median(self.recent_work, axis=0)]
        return self.trained_work

    def follow_alarm(self, label: str, circumstances: Circumstances) -> None:
        """Keeps the active fault's levels across a restart and a change of model, and drops them when it clears."""
        if circumstances.alarm_label is None:
            self.faults.clear()
            self.stored_fault_db = []
        elif not self.faults and len(circumstances.fault_levels_db) == len(BAND_SHARES):
            self.faults[circumstances.alarm_label].take(np.array(circumstances.fault_levels_db, np.float32))
        elif self.faults and not self.stored_fault_db:
            first = next(iter(self.faults.values()))
            if first.is_known or label not in self._fault_labels:
                self.stored_fault_db = first.bands.astype(float).round(1).tolist()

    def remember(self, bands: Bands, level_db: float, label: str, cause: str, has_alarm: bool) -> None:
        """Takes a check in which the machine was at work."""
        if not cause:
            self.recent_work.append(bands)
        if label in self._fault_labels:
            if has_alarm:
                self.faults[label].take(bands)
        elif not cause and not has_alarm:
            self.normal[label].append(bands)
            self.normal_db[label].append(level_db)
