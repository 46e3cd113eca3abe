"""What a departure from the baseline is: the machine at rest, the sensor's trouble, or something unusual.

A new sound only adds power. A sensor's trouble takes power away, and leaves the machine's tones where they were.
"""

from collections import deque
from typing import Literal, NamedTuple

import numpy as np

from edge_app.core.baseline.distance import Distances, StateSet
from edge_app.core.baseline.observer import Levels, Observation, total_db
from edge_app.core.baseline.record import Baseline

Finding = Literal["normal", "rest", "unusual", "muffled", "faint", "moved", "no_machine"]
SENSOR_FINDINGS: tuple[Finding, ...] = ("muffled", "faint", "moved", "no_machine")

_CLATTER_OBSERVATIONS = 12  # where knocks come and go, only those count that outlast so many
_SMOOTHED_BANDS = 7
_USUAL_SPREADS = 2.0
_GONE_DB = 8.0  # of the machine's power, at least this much is missing at rest
_QUIETER_DB = 4.0
_QUIETER_THAN_NEW_DB = 12.0  # where something new is heard: that may be the machine at another speed
_NEW_DB = 6.0
_SAME_SHAPE_DB = 3.0
_LEARNT_REST_DB = 20.0  # a learnt state this far below the usual work is a pause
_USUAL_SHARE = 0.25  # of the time of the commonest state
_LEAST_DETAIL_DB = 1.0  # a spectrum with less has no tones to be known by
_SAME_DETAIL = 0.75  # as a correlation
_NO_RISE_DB = 1.5
_MOST_LOAD_RISE_DB = 3.5  # that a high load may bring to a muffled sensor's low bands
_MOVED_RISE_DB = 5.0
_LOSS_DB = 3.0  # beyond the usual
_DULLER_DB = 4.5
_PROVISIONAL_LIMIT = 1.8  # for a sensor's trouble: such a baseline may not have heard light work
_MOST_MUFFLED_DB = 20.0  # of the lowest bands


class Diagnosis(NamedTuple):
    """What one observation is, by itself."""

    finding: Finding
    distance: float  # from the nearest state, where 1 is the limit at the default sensitivity
    state: int  # that it is to be compared with
    is_same_sound: bool = False  # the machine's own tones are still there
    is_all_there: bool = False  # the state's sound has lost nothing, whatever has been added
    below_db: float = 0.0  # how much quieter than the state it is


class Diagnoser:
    """Compares observations with a baseline, in the bands that both have."""

    def __init__(self, baseline: Baseline, bands: int) -> None:
        self.states = StateSet(baseline.states, min(bands, baseline.bands))
        self._sensor_limit = 1.0 if baseline.is_confirmed else _PROVISIONAL_LIMIT
        self.totals_db = np.array([total_db(centre_db) for centre_db in self.states.centres_db])
        heard_s = np.array([state.heard_s if state.addition is None else 0.0 for state in baseline.states])
        self._loudest = int(np.where(heard_s >= _USUAL_SHARE * heard_s.max(), self.totals_db, -np.inf).argmax())
        self._below_db = self.totals_db[self._loudest] - self.totals_db
        self._is_pause = (heard_s > 0) & (self._below_db >= _LEARNT_REST_DB)
        # A pause that has tones may be a quiet duty, so what is added to it counts.
        has_tones = np.array([_detail(centre_db).std() >= _LEAST_DETAIL_DB for centre_db in self.states.centres_db])
        self._is_watched = has_tones | ~self._is_pause
        self._has_clatter = np.array([state.has_clatter for state in baseline.states])
        self._knocks_db: deque[Levels] = deque(maxlen=_CLATTER_OBSERVATIONS)

    def diagnose(self, observation: Observation, limit: float) -> Diagnosis:
        """Takes a sensor's observations in their order."""
        distances = self.states.distances(observation)
        if self._has_clatter.any():
            self._knocks_db.append(observation.knock_db)
            is_full = len(self._knocks_db) == _CLATTER_OBSERVATIONS
            lasting = observation._replace(knock_db=np.min(self._knocks_db, axis=0) * is_full)
            knocks = np.where(self._has_clatter, self.states.knock_distances(lasting), distances.knocks)
            distances = distances._replace(knocks=knocks)
        diagnosis = self._diagnose_spectrum(observation, distances, limit)
        is_of_quiet_state = diagnosis.finding in SENSOR_FINDINGS and self._below_db[diagnosis.state] >= _GONE_DB
        steady_db = observation.steady_db[: self.states.bands]
        if is_of_quiet_state and _is_gone(self.states.centres_db[self._loudest], steady_db):
            return Diagnosis("rest", diagnosis.distance, diagnosis.state)  # a quieter night than the learning's
        state = diagnosis.state
        losses_db = self.states.centres_db[state] - steady_db - _USUAL_SPREADS * self.states.spreads_db[state]
        return diagnosis._replace(
            is_all_there=diagnosis.finding == "normal" or bool(np.quantile(losses_db, 0.95) < _LOSS_DB),
            below_db=float(self.totals_db[state]) - total_db(steady_db),
        )

    def _diagnose_spectrum(self, observation: Observation, distances: Distances, limit: float) -> Diagnosis:
        nearest = int(distances.total.argmin())
        distance = float(distances.total[nearest])
        if distance <= limit:
            return Diagnosis("rest" if self._is_pause[nearest] else "normal", distance, nearest)
        matching = int(distances.spectrum.argmin())
        if distances.spectrum[matching] <= limit:  # so it differs by its knocks alone
            return Diagnosis("unusual" if self._is_watched[matching] else "rest", distance, matching)

        state = int(np.where(self._is_watched, distances.shape, np.inf).argmin())
        if distances.shape[state] > limit:
            return self._diagnose_change(observation, distance, state)
        if distances.level[state] <= self._sensor_limit:
            return Diagnosis("rest" if self._is_pause[state] else "normal", distance, state)
        is_louder = total_db(observation.steady_db) > self.totals_db[state]
        return Diagnosis("moved" if is_louder else "faint", distance, state, is_same_sound=True)

    def _diagnose_change(self, observation: Observation, distance: float, likest: int) -> Diagnosis:
        steady_db = observation.steady_db[: self.states.bands]
        work = [int(state) for state in np.flatnonzero(self._is_watched)]
        likeness = {state: _detail_likeness(self.states.centres_db[state], steady_db) for state in work}
        state = max(work, key=likeness.__getitem__)
        is_same_sound = likeness[state] >= _SAME_DETAIL
        if not is_same_sound:
            state = likest
            if all(_is_gone(self.states.centres_db[each], steady_db) for each in work):
                return Diagnosis("rest", distance, state)
        return Diagnosis(self._kind_of_change(observation, state, is_same_sound), distance, state, is_same_sound)

    def _kind_of_change(self, observation: Observation, state: int, is_same_sound: bool) -> Finding:
        centre_db = self.states.centres_db[state]
        change_db = observation.steady_db[: self.states.bands] - centre_db
        unexplained_db = self.states.unexplained_db(observation, state)
        usual_db = _USUAL_SPREADS * self.states.spreads_db[state]
        rise_db = max(np.max(change_db - 2 * usual_db), _smoothed(change_db - usual_db).max())
        changed_detail_db = min(_detail(change_db).std(), _detail(unexplained_db).std())
        if changed_detail_db > max(_LEAST_DETAIL_DB, _detail(centre_db).std() / 2):
            if rise_db < _NO_RISE_DB and np.quantile(-change_db - usual_db, 0.25) >= _GONE_DB:
                return "faint" if is_same_sound else "rest"
            return "unusual"
        is_much_lost = np.quantile(-change_db - usual_db, 0.75) >= _LOSS_DB * self._sensor_limit
        # The highest bands may hold only the converter's noise, which nothing muffles.
        low_db, *higher_db = (part.mean() for part in np.array_split(unexplained_db, 4))
        is_duller = low_db - min(higher_db) >= _DULLER_DB * self._sensor_limit
        loss_db = -np.quantile(change_db, 0.1)
        if is_duller and loss_db >= _LOSS_DB and rise_db < max(_NO_RISE_DB, min(loss_db / 2, _MOST_LOAD_RISE_DB)):
            return "muffled"
        if rise_db >= _NO_RISE_DB:
            return "moved" if is_same_sound and is_much_lost and rise_db < _MOVED_RISE_DB else "unusual"
        if is_much_lost:
            return "faint"
        is_slightly_duller = not is_duller and low_db > max(higher_db[1:]) and change_db.mean() < 0
        return "normal" if is_slightly_duller else "unusual"


def _smoothed(levels_db: Levels) -> Levels:
    kernel = np.ones(_SMOOTHED_BANDS, np.float32)
    return np.convolve(levels_db, kernel, "same") / np.convolve(np.ones_like(levels_db), kernel, "same")


def _detail(levels_db: Levels) -> Levels:
    """The tones and resonances in the lower half of the bands, which muffling spares."""
    return (levels_db - _smoothed(levels_db))[_SMOOTHED_BANDS // 2 : len(levels_db) // 2]


def _detail_likeness(machine_db: Levels, heard_db: Levels) -> float:
    machine = _detail(machine_db)
    heard = _detail(heard_db)
    if min(machine.std(), 2 * heard.std()) < _LEAST_DETAIL_DB:
        return 0.0
    return float(np.corrcoef(machine, heard)[0, 1])


def _is_gone(machine_db: Levels, heard_db: Levels) -> bool:
    low_loss_db = np.array_split(machine_db - heard_db, 4)[0]
    if low_loss_db.std() < _SAME_SHAPE_DB / 2 and low_loss_db.mean() < _MOST_MUFFLED_DB:
        return False
    # A state that blends two speeds has no steady tones, so there only the outline of the low bands can tell.
    if _smoothed(low_loss_db).std() < _SAME_SHAPE_DB and low_loss_db.mean() < _GONE_DB:
        return False
    machine_total_db = total_db(machine_db)
    quieter_db = _QUIETER_THAN_NEW_DB if (heard_db - machine_db).max() > _NEW_DB else _QUIETER_DB
    return bool(
        machine_total_db - total_db(np.minimum(machine_db, heard_db)) >= _GONE_DB
        and total_db(heard_db) <= machine_total_db - quieter_db
        and (machine_db - heard_db).std() > _SAME_SHAPE_DB
    )
