"""Whether a machine's own sound is gone.

A network cannot tell a sound that is gone from one that is masked, but levels can: another sound only adds power.
So a sound is gone only if the bands that held it have become quieter.
"""

from collections import deque

import numpy as np

from edge_app.apps.sound.band_levels import SAME_SHAPE_DB, Bands, missing_db, total_db
from edge_app.apps.sound.reference_levels import ReferenceLevels
from edge_app.core.presence import Activity, Circumstances

_FLOOR_CHECKS = 10  # two seconds, within which talk and clatter pause
_GONE_DB = 8.0  # of the machine's power, at least this much is missing
_QUIETER_DB = 2.0  # steady sound that is as loud as the machine was may be the machine


class RestCheck:
    """Checks the band levels when the model says that the machine is off or idle."""

    def __init__(self, reference: ReferenceLevels, is_always_at_work: bool) -> None:
        self._reference = reference
        self._is_always_at_work = is_always_at_work
        self.since_work: deque[Bands] = deque(maxlen=_FLOOR_CHECKS)  # the caller clears it when work resumes

    def is_gone(self, floor: Bands) -> bool:
        return all(_is_missing(machine, floor) for machine in self._reference.machine_at_work)

    def take_no_machine(self, bands: Bands, cause: str, circumstances: Circumstances) -> tuple[Activity, str]:
        """The activity and the health cause when no machine seems to be there."""
        self.since_work.append(bands)
        floor = np.min(self.since_work, axis=0)
        if not self.is_gone(floor):
            if cause == "clipping":
                return "unknown", cause
            return "unknown", "masked" if circumstances.alarm_label else "unfamiliar"
        never_rests = self._is_always_at_work and not self._reference.idle_labels
        if circumstances.is_said_to_run or never_rests:
            return "at_rest", "no_machine"
        return "at_rest", cause if cause == "clipping" else ""

    def take_idle(self, bands: Bands, label: str, cause: str, circumstances: Circumstances) -> tuple[Activity, str]:
        """A model may take a working machine under noise for an idle one, but then its sound has not gone."""
        self.since_work.append(bands)
        floor = np.min(self.since_work, axis=0)
        trained_idle = self._reference.trained.get(label)
        usual_drop_db = 0.0
        if trained_idle is not None:
            usual_drop_db = min((missing_db(work, trained_idle) for work in self._reference.trained_work), default=0.0)
        min_drop_db = min(usual_drop_db / 2, _GONE_DB / 2)
        may_be_working = any(missing_db(machine, floor) < min_drop_db for machine in self._reference.machine_at_work)
        if cause:
            return "unknown", cause
        if may_be_working:
            return "unknown", "masked" if circumstances.alarm_label else "unfamiliar"
        if self._is_always_at_work and circumstances.is_said_to_run:
            return "at_rest", "no_machine"
        return "at_rest", ""


def _is_missing(machine: Bands, floor: Bands) -> bool:
    """The same sound, only fainter, is the sensor's trouble and not rest."""
    return bool(
        missing_db(machine, floor) >= _GONE_DB
        and total_db(floor) <= total_db(machine) - _QUIETER_DB
        and (machine - floor).std() > SAME_SHAPE_DB
    )
