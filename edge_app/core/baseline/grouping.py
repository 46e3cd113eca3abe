"""Sorts observations into a machine's operating states, such as loaded and unloaded."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from edge_app.core.baseline.observer import Levels

Rows = NDArray[np.intp]

MIN_OBSERVATIONS = 5
_MOST_GROUPS = 16
_ROUNDS = 12
_LEAST_APART_DB = 2.0  # over all bands
_LEAST_TONE_APART_DB = 6.0  # or in one


def operating_states(steady_db: Levels) -> list[Rows]:
    """The rows of each state. A few that are like no others, as at a start or a stop, are in none.

    It makes too many groups, and joins those with no gap between them. So a load that glides stays one state.
    """
    groups = _k_means(steady_db, min(_MOST_GROUPS, len(steady_db) // (2 * MIN_OBSERVATIONS)))
    state_of = list(range(len(groups)))
    for first, second in combinations(range(len(groups)), 2):
        if not _have_gap(steady_db[groups[first]], steady_db[groups[second]]):
            state_of = [state_of[first] if state == state_of[second] else state for state in state_of]
    states = [
        np.sort(np.concatenate([rows for rows, each in zip(groups, state_of, strict=True) if each == state]))
        for state in sorted(set(state_of))
    ]
    return [rows for rows in states if len(rows) >= MIN_OBSERVATIONS]


def _k_means(levels_db: Levels, count: int) -> list[Rows]:
    """Started from the points that lie farthest apart, so that a rare state is found and no seed is needed."""
    centred_db = levels_db - levels_db.mean(axis=0)
    centres_db = centred_db[:1]
    for _ in range(count - 1):
        farthest = _squared_distances(centred_db, centres_db).min(axis=1).argmax()
        centres_db = np.vstack((centres_db, centred_db[farthest]))
    for _ in range(_ROUNDS):
        nearest = _squared_distances(centred_db, centres_db).argmin(axis=1)
        groups = [np.flatnonzero(nearest == group) for group in np.unique(nearest)]
        centres_db = np.array([centred_db[rows].mean(axis=0) for rows in groups])
    return groups


def _squared_distances(points: Levels, centres: Levels) -> Levels:
    squared: Levels = np.sum(points**2, axis=1)[:, None] - 2 * points @ centres.T + np.sum(centres**2, axis=1)
    return squared


def _have_gap(first_db: Levels, second_db: Levels) -> bool:
    direction = second_db.mean(axis=0) - first_db.mean(axis=0)
    if np.sqrt(np.mean(direction**2)) < _LEAST_APART_DB and np.abs(direction).max() < _LEAST_TONE_APART_DB:
        return False
    near = first_db @ direction
    far = second_db @ direction
    gap = np.quantile(far, 0.05) - np.quantile(near, 0.95)
    return bool(gap > (far.mean() - near.mean()) / 3)
