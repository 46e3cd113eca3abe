"""Whether a machine's own sound is there, gone or covered.

A network cannot tell the last two apart, but levels can: another sound only adds power. So a sound is gone only
if the bands that held it have become quieter.
"""

import math
import statistics
from collections import defaultdict, deque

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.sound.input_stats import BAND_SHARES, HUM_BANDS, is_plain_hiss
from edge_app.core.input_check import INPUT_CHECK_PERIOD_S, InputStats, Traits
from edge_app.core.presence import LIKE_REST, SHOWS_REST, Activity, Circumstances
from firmware.labels import is_idle
from firmware.manifest import NO_MACHINE, UNUSUAL, Manifest

_FLOOR_CHECKS = 10  # two seconds, within which talk and clatter pause
_WORK_CHECKS = 15
_FAULT_CHECKS = 25
_PLAIN_CHECKS = 3
_GONE_DB = 8.0  # of the machine's power, at least this much is missing
_QUIETER_DB = 2.0  # steady sound that is as loud as the machine was may be the machine
_SAME_SHAPE_DB = 3.0
_DROP_DB = 4.0  # in a band, which shows that the fault's sound has left it
_COVER_DB = 4.0
_FAINT_DB = 15.0
_UNHEARD_DB = 4.0  # how far a normal label that this sensor has not yet heard may lie above the training's

Bands = NDArray[np.float32]  # in decibels


class _FaultSound:
    """What a fault has sounded like. A glance may hold other sound too, or the fault's end."""

    def __init__(self) -> None:
        self._all_stats: deque[Bands] = deque(maxlen=_FAULT_CHECKS)
        self.faintest_db = math.inf  # ever, so that a fault which has grown slowly is still known to have

    @property
    def is_known(self) -> bool:
        return len(self._all_stats) > 3

    @property
    def bands(self) -> Bands:
        return np.sort(self._all_stats, axis=0)[(len(self._all_stats) + 1) // 4]

    def take(self, bands: Bands) -> None:
        self._all_stats.append(bands)
        level_db = statistics.median_high(_total_db(each) for each in list(self._all_stats)[-3:])
        self.faintest_db = min(self.faintest_db, level_db) if self.is_known else level_db


class SoundPresence:
    def __init__(self, manifest: Manifest, window_s: float, is_always_at_work: bool) -> None:
        self._faults = set(manifest.faults)
        self._idle = {label for label in manifest.normal if is_idle(label)}
        self._knows_rest = NO_MACHINE in manifest.labels
        self._is_always_at_work = is_always_at_work
        self._taught = {label: _bands(np.array(each.own.centre)) for label, each in manifest.familiar.items()}
        not_work = (*self._idle, NO_MACHINE, UNUSUAL)
        self._taught_work = [bands for label, bands in self._taught.items() if label not in not_work]
        # A pause in the covering sound shows nothing until the model's whole window lies within it.
        self._window_db: deque[float] = deque(maxlen=round(window_s / INPUT_CHECK_PERIOD_S) + 1)
        self._since_work: deque[Bands] = deque(maxlen=_FLOOR_CHECKS)
        self._work: deque[Bands] = deque(maxlen=_WORK_CHECKS)
        # By label, as last heard with no alarm standing
        self._normal: dict[str, deque[Bands]] = defaultdict(lambda: deque(maxlen=_WORK_CHECKS))
        self._normal_db: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WORK_CHECKS))
        self._normal_checks = self._familiar_checks = 0  # in a row
        self._faults_heard: dict[str, _FaultSound] = defaultdict(_FaultSound)  # during the standing alarm
        self.fault_levels_db: list[float] = []
        self.is_changing = False

    def take(
        self, input_stats: InputStats, label: str, cause: str, circumstances: Circumstances
    ) -> tuple[Activity, str]:
        bands = _bands(input_stats.traits)
        self._window_db.append(_total_db(bands))
        self._follow_alarm(label, circumstances)
        self._follow_change(bands, label, circumstances)
        is_plain_work = self._is_plain_work(label, cause)
        if cause == "hiss" and label in self._faults and self._may_be_faint_fault(input_stats.traits):
            cause = "unfamiliar"
        if cause in LIKE_REST or cause == "looped":
            return "at_rest" if circumstances.is_in_standby and cause in SHOWS_REST else "unknown", cause
        # A bundle of format 1 gives a label of work to any sound, so in standby the levels overrule it.
        is_overruled = circumstances.is_in_standby and not self._knows_rest and bool(self._work)
        if label == NO_MACHINE or (is_overruled and self._is_gone(bands)):
            return self._without_machine(bands, cause, circumstances)
        if label not in self._faults and not is_plain_work and self._is_covered(bands, label):
            activity: Activity = "working" if self._knows_rest and label not in self._idle else "unknown"
            return activity, cause if cause == "clipping" else "masked"
        if label in self._idle:
            return self._idling(bands, label, cause, circumstances)
        self._since_work.clear()
        if not is_plain_work and self._is_faint(label, circumstances):
            return "unknown", "faint"
        self._remember(bands, label, cause, circumstances.standing is not None)
        return "working" if self._knows_rest or not cause else "unknown", cause

    def _follow_alarm(self, label: str, circumstances: Circumstances) -> None:
        """What the standing fault sounds like outlasts a restart and a change of model."""
        if circumstances.standing is None:
            self._faults_heard.clear()
            self.fault_levels_db = []
        elif not self._faults_heard and len(circumstances.fault_levels_db) == len(BAND_SHARES):
            self._faults_heard[circumstances.standing].take(np.array(circumstances.fault_levels_db, np.float32))
        elif self._faults_heard and not self.fault_levels_db:
            first = next(iter(self._faults_heard.values()))
            if first.is_known or label not in self._faults:
                self.fault_levels_db = first.bands.astype(float).round(1).tolist()

    def _follow_change(self, bands: Bands, label: str, circumstances: Circumstances) -> None:
        """While a new sound fills its window a model may say anything, unless that is the normal one of before."""
        self._normal_checks = 0 if label in self._faults or label == NO_MACHINE else self._normal_checks + 1
        self.is_changing = False
        if circumstances.standing and label in self._normal and self._normal_checks <= len(self._window_db):
            self.is_changing = bool((bands - np.median(self._normal[label], axis=0)).std() > _SAME_SHAPE_DB)

    def _is_plain_work(self, label: str, cause: str) -> bool:
        """A cut has one state at a time, so familiar work counts at any level. A boiler's roar can hide a leak."""
        is_familiar = not cause and label not in (*self._faults, *self._idle, NO_MACHINE)
        self._familiar_checks = self._familiar_checks + 1 if is_familiar else 0
        return self._knows_rest and not self._is_always_at_work and self._familiar_checks >= _PLAIN_CHECKS

    def _may_be_faint_fault(self, traits: Traits) -> bool:
        """A leak is a hiss too. It adds to the machine's sound, where a dead microphone takes that away."""
        if is_plain_hiss(traits):
            return False
        return self._knows_rest or (bool(self._work) and (self._work[-1] - _bands(traits)).max() < 2 * _DROP_DB)

    def _without_machine(self, bands: Bands, cause: str, circumstances: Circumstances) -> tuple[Activity, str]:
        self._since_work.append(bands)
        if not self._is_gone(np.min(self._since_work, axis=0)):
            return "unknown", cause if cause == "clipping" else "masked" if circumstances.standing else "unfamiliar"
        if circumstances.is_said_to_run or (self._is_always_at_work and not self._idle):
            return "at_rest", "no_machine"
        return "at_rest", cause if cause == "clipping" else ""

    def _idling(self, bands: Bands, label: str, cause: str, circumstances: Circumstances) -> tuple[Activity, str]:
        """A model may take a working machine under noise for an idle one, but then its sound has not gone."""
        self._since_work.append(bands)
        floor, taught = np.min(self._since_work, axis=0), self._taught.get(label)
        usual_db = 0.0 if taught is None else min((_lack_db(work, taught) for work in self._taught_work), default=0.0)
        if any(_lack_db(machine, floor) < min(usual_db / 2, _GONE_DB / 2) for machine in self._machine_sounds):
            cause = cause or ("masked" if circumstances.standing else "unfamiliar")
        if cause:
            return "unknown", cause
        return "at_rest", "no_machine" if self._is_always_at_work and circumstances.is_said_to_run else ""

    def _is_faint(self, label: str, circumstances: Circumstances) -> bool:
        """Normal work that is suddenly far fainter than it was. Only a boiler's is known to be that steady."""
        if label not in self._normal_db or not (circumstances.standing or self._is_always_at_work):
            return False
        faults_db = [fault.faintest_db for fault in self._faults_heard.values()]
        before_db = min([statistics.median(self._normal_db[label]), *faults_db])
        return self._window_db[-1] < before_db - _FAINT_DB

    def _remember(self, bands: Bands, label: str, cause: str, has_alarm: bool) -> None:
        if not cause:
            self._work.append(bands)
        if label not in self._faults:
            if not (cause or has_alarm):
                self._normal[label].append(bands)
                self._normal_db[label].append(self._window_db[-1])
        elif has_alarm:
            self._faults_heard[label].take(bands)

    @property
    def _machine_sounds(self) -> list[Bands]:
        """The best knowledge of what would be heard if the machine were at work."""
        if self._faults_heard:
            return [fault.bands for fault in self._faults_heard.values()]
        return [np.median(self._work, axis=0)] if self._work else self._taught_work

    def _is_gone(self, floor: Bands) -> bool:
        return all(_is_missing(machine, floor) for machine in self._machine_sounds)

    def _is_covered(self, bands: Bands, label: str) -> bool:
        """All of a standing fault's sound may still be there, under more than this normal label brings."""
        for fault_label, fault in self._faults_heard.items():
            normal_db = fault.faintest_db + _UNHEARD_DB
            if label in self._normal_db:
                normal_db = statistics.median(self._normal_db[label])
            elif {label, fault_label} <= set(self._taught):
                normal_db += _total_db(self._taught[label]) - _total_db(self._taught[fault_label])
            is_louder = max(self._window_db) > max(fault.faintest_db, normal_db) + _COVER_DB
            if is_louder and (fault.bands - bands)[HUM_BANDS:].max() < _DROP_DB:
                return True
        return False


def _is_missing(machine: Bands, floor: Bands) -> bool:
    """The same sound, only fainter, is the sensor's trouble and not rest."""
    return bool(
        _lack_db(machine, floor) >= _GONE_DB
        and _total_db(floor) <= _total_db(machine) - _QUIETER_DB
        and (machine - floor).std() > _SAME_SHAPE_DB
    )


def _lack_db(machine: Bands, floor: Bands) -> float:
    """How much of the machine's power cannot be there."""
    return _total_db(machine) - _total_db(np.minimum(machine, floor))


def _bands(traits: Traits) -> Bands:
    return traits[:-1] + traits[-1]


def _total_db(bands: Bands) -> float:
    return float(10 * np.log10(10 ** (bands / 10) @ BAND_SHARES))
