"""Whether a machine is at work, at rest, or cannot be made out, from the model's label and the band levels."""

import numpy as np

from edge_app.apps.sound.band_levels import SAME_SHAPE_DB, Bands, bands_of, total_db
from edge_app.apps.sound.masking_check import MaskingCheck
from edge_app.apps.sound.reference_levels import ReferenceLevels
from edge_app.apps.sound.rest_check import RestCheck
from edge_app.core.input_check import INPUT_CHECK_PERIOD_S, InputStats
from edge_app.core.presence import LIKE_REST, SHOWS_REST, Activity, Circumstances
from firmware.manifest import NO_MACHINE, Manifest

_FAMILIAR_WORK_CHECKS = 3


class SoundPresence:
    """Combines the checks for rest and masking into the machine's activity and a health cause."""

    def __init__(self, manifest: Manifest, window_s: float, is_always_at_work: bool) -> None:
        checks_per_window = round(window_s / INPUT_CHECK_PERIOD_S) + 1
        self._reference = ReferenceLevels(manifest)
        self._rest = RestCheck(self._reference, is_always_at_work)
        self._masking = MaskingCheck(self._reference, checks_per_window, is_always_at_work)
        self._faults = set(manifest.faults)
        self._idle = self._reference.idle_labels
        self._knows_rest = NO_MACHINE in manifest.labels
        self._is_always_at_work = is_always_at_work
        self._normal_checks = 0  # in a row
        self._familiar_checks = 0  # in a row
        self.fault_levels_db: list[float] = []
        self.is_changing = False

    def take(
        self, input_stats: InputStats, label: str, cause: str, circumstances: Circumstances
    ) -> tuple[Activity, str]:
        stats_db = input_stats.vector
        bands = bands_of(stats_db)
        level_db = total_db(bands)
        self._masking.window_db.append(level_db)
        self._reference.follow_alarm(label, circumstances)
        self.fault_levels_db = self._reference.stored_fault_db
        self._follow_change(bands, label, circumstances)
        is_familiar_work = self._follow_familiar_work(label, cause)

        is_fault = label in self._faults
        if cause == "hiss" and is_fault and self._masking.may_be_hissing_fault(stats_db, self._knows_rest):
            cause = "unfamiliar"
        if cause in LIKE_REST or cause == "looped":
            if circumstances.is_in_standby and cause in SHOWS_REST:
                return "at_rest", cause
            return "unknown", cause

        # A bundle of format 1 gives a label of work to any sound, so in standby the levels overrule it.
        is_overruled = circumstances.is_in_standby and not self._knows_rest and bool(self._reference.recent_work)
        if label == NO_MACHINE or (is_overruled and self._rest.is_gone(bands)):
            return self._rest.take_no_machine(bands, cause, circumstances)
        if not is_fault and not is_familiar_work and self._masking.is_masked(bands, label):
            activity: Activity = "working" if self._knows_rest and label not in self._idle else "unknown"
            return activity, cause if cause == "clipping" else "masked"
        if label in self._idle:
            return self._rest.take_idle(bands, label, cause, circumstances)

        self._rest.since_work.clear()
        if not is_familiar_work and self._masking.is_faint(label, circumstances):
            return "unknown", "faint"
        self._reference.remember(bands, level_db, label, cause, has_alarm=circumstances.alarm_label is not None)
        if cause and not self._knows_rest:
            return "unknown", cause
        return "working", cause

    def _follow_change(self, bands: Bands, label: str, circumstances: Circumstances) -> None:
        """While a new sound fills its window a model may say anything, unless that is the normal sound of before."""
        if label in self._faults or label == NO_MACHINE:
            self._normal_checks = 0
        else:
            self._normal_checks += 1
        self.is_changing = False
        normal = self._reference.normal
        if circumstances.alarm_label and label in normal and self._normal_checks <= len(self._masking.window_db):
            change_db = bands - np.median(normal[label], axis=0)
            self.is_changing = bool(change_db.std() > SAME_SHAPE_DB)

    def _follow_familiar_work(self, label: str, cause: str) -> bool:
        """Returns whether the work counts as normal at any level.

        That holds for a machine that has one state at a time. The sound of one that is always at work can hide a fault.
        """
        if cause or label in self._faults or label in self._idle or label == NO_MACHINE:
            self._familiar_checks = 0
        else:
            self._familiar_checks += 1
        return self._knows_rest and not self._is_always_at_work and self._familiar_checks >= _FAMILIAR_WORK_CHECKS
