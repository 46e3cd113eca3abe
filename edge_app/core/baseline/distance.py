"""How far sound is from each normal state. A distance of 1 is that state's limit.

It is the largest of five: the fine shape of the spectrum, any broad hump in it, any new tone, the level, and knocks.
The fine shape alone would be slow to a whine, and miss a faint leak, which lifts many bands by less than each varies.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_app.core.baseline.observer import Levels, Observation
from edge_app.core.baseline.record import MAX_AXES, NormalState

Floats = NDArray[np.float32]

KNOCK_LIMIT_DB = 3.2
_KNOCK_STEP_DB = 2.0  # above the limit, for each unit of distance
_GAIN_SPREAD_DB = 3.0  # which leaves the shape all but free of the level
_LEVEL_LIMIT_DB = 5.0  # beyond twice the learnt spread
_TONE_LIMIT_DB = 6.0
_WANDER_BANDS = 2  # how far a tone that was heard may move
_HUMP_BANDS = 12
_HUMP_STEP_BANDS = 8


class Distances(NamedTuple):
    """From one observation to each state."""

    shape: Floats
    level: Floats
    knocks: Floats

    @property
    def spectrum(self) -> Floats:
        return np.maximum(self.shape, self.level)

    @property
    def total(self) -> Floats:
        return np.maximum(self.spectrum, self.knocks)


@lru_cache(maxsize=8)
def _humps(bands: int) -> NDArray[np.float64]:
    centres = np.arange(0, bands + _HUMP_STEP_BANDS // 2, _HUMP_STEP_BANDS)
    return np.exp(-0.5 * ((np.arange(bands) - centres[:, None]) / _HUMP_BANDS) ** 2)


class StateSet:
    """Normal states as arrays, in their lowest `bands` bands."""

    def __init__(self, states: Sequence[NormalState], bands: int) -> None:
        self.bands = bands
        self.centres_db: Levels = np.array([state.centre_db[:bands] for state in states], np.float32)
        spreads_db = np.array([state.spread_db[:bands] for state in states])
        # The usual variation: the learnt axes, and last the gain.
        usual_db = np.zeros((len(states), MAX_AXES + 1, bands))
        for rows, state in zip(usual_db, states, strict=True):
            rows[: len(state.axes_db)] = np.reshape([axis[:bands] for axis in state.axes_db], (-1, bands))
        self.spreads_db: Levels = np.sqrt(spreads_db**2 + np.sum(usual_db**2, axis=1)).astype(np.float32)
        highest_db = np.pad(self.centres_db + 2 * self.spreads_db, ((0, 0), (_WANDER_BANDS, _WANDER_BANDS)), "edge")
        self._highest_db = sliding_window_view(highest_db, 2 * _WANDER_BANDS + 1, axis=1).max(axis=-1)
        self._level_limits_db = _LEVEL_LIMIT_DB + 2 * np.linalg.norm(usual_db.mean(axis=2), axis=1).astype(np.float32)
        usual_db[:, -1] = _GAIN_SPREAD_DB
        self._usual_db = usual_db.astype(np.float32)

        humps = _humps(bands)
        axes_db = np.concatenate((usual_db, np.multiply.outer([state.hump_db for state in states], humps)), axis=1)
        covariances = axes_db.transpose(0, 2, 1) @ axes_db + spreads_db[:, None] ** 2 * np.eye(bands)
        precisions = np.linalg.inv(covariances)
        matched = precisions @ humps.T
        self._precisions = precisions.astype(np.float32)
        self._matched = (matched / np.sqrt(np.sum(humps.T * matched, axis=1, keepdims=True))).astype(np.float32)
        self._limits = np.array([(state.fine_limit, state.broad_limit) for state in states], np.float32)

        knock_bands = min(len(state.knock_db) for state in states)
        self._knocks_db = np.array([state.knock_db[:knock_bands] for state in states], np.float32)

    def distances(self, observation: Observation) -> Distances:
        changes_db = observation.steady_db[: self.bands] - self.centres_db
        gains_db = changes_db.mean(axis=1)
        shape = (self.deviations((changes_db - gains_db[:, None])[:, None])[:, 0] / self._limits).max(axis=1)
        tones_db = (observation.steady_db[: self.bands] - self._highest_db).max(axis=1) - np.maximum(gains_db, 0)
        return Distances(
            np.maximum(shape, tones_db / _TONE_LIMIT_DB),
            np.abs(gains_db) / self._level_limits_db,
            self.knock_distances(observation),
        )

    def knock_distances(self, observation: Observation) -> Floats:
        over_db = self.knock_rises_db(observation).max(axis=1) - KNOCK_LIMIT_DB
        distances: Floats = 1 + over_db / np.where(over_db > 0, _KNOCK_STEP_DB, KNOCK_LIMIT_DB)
        return distances

    def knock_rises_db(self, observation: Observation) -> Levels:
        """(states, wide bands)."""
        bands = min(len(observation.knock_db), self._knocks_db.shape[1])
        return observation.knock_db[:bands] - self._knocks_db[:, :bands]

    def deviations(self, changes_db: Levels) -> Floats:
        """From (states, any, bands) to (states, any, 2): the fine and the broad one, in standard deviations."""
        fine = np.sqrt(np.abs(np.mean((changes_db @ self._precisions) * changes_db, axis=-1)))
        broad = np.abs(changes_db @ self._matched).max(axis=-1)
        return np.stack((fine, broad), axis=-1)

    def unexplained_db(self, observation: Observation, state: int) -> Levels:
        """The change from a state, less what its usual variation and a change of gain account for."""
        change_db = observation.steady_db[: self.bands] - self.centres_db[state]
        usual_db = self._usual_db[state]
        unexplained_db: Levels = change_db - usual_db @ (self._precisions[state] @ change_db) @ usual_db
        return unexplained_db
