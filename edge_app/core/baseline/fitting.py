"""Makes a baseline from observations, adds to one, and takes an addition out again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_app.core.baseline.coasting import settled_rows
from edge_app.core.baseline.distance import KNOCK_LIMIT_DB, StateSet
from edge_app.core.baseline.grouping import MIN_OBSERVATIONS, operating_states
from edge_app.core.baseline.observer import BAND_WIDTHS_HZ, Levels, Observations, total_db
from edge_app.core.baseline.record import MAX_ADDITIONS, MAX_AXES, MAX_STATES, Addition, Baseline, NormalState
from hw.errors import InputError

_OBSERVATIONS_PER_AXIS = 8
_LEAST_SPREAD_DB = 0.4
_LEAST_HUMP_DB = 0.17
_BRIEF_HUMP_DB_S = 6.0  # divided by the seconds heard: a brief learning has missed more of what is normal
_FLICKER_SHARE = 0.5  # of a band's swings within a window, that its steady level may also make
_FLICKER_HUMP_SHARE = 0.8
_NOISE_FLICKER_DB = 10.5 / np.sqrt(BAND_WIDTHS_HZ) + 0.5  # a little more than that of any steady noise
_KEPT_SHARE = 0.98
_CLATTER_DB = 2 * KNOCK_LIMIT_DB
_FOLDS = 5
# The fine and the broad limit: so many times what held-out sound reaches, but within these bounds
_HELD_OUT_SHARE = 0.9
_MARGINS = (2.0, 3.2)
_CHANCE = (0.0, 0.45)  # this much of it comes from the noise of a measurement, and needs no margin
_LEAST_LIMITS = (1.4, 2.3)
_MOST_LIMITS = (4.5, 10.0)
_UNSTEADY_DB = 7.0
_FLAT_DB = 0.6
_LOUDEST_HISS_DB = -40.0


def learn(observations: Observations, by: str, time: str, is_confirmed: bool = True) -> Baseline:
    """Raises InputError if the sound is too unsteady or too plain to tell anything by."""
    return Baseline(is_confirmed=is_confirmed, by=by, time=time, states=_states_of(observations))


def add(baseline: Baseline, observations: Observations, addition: Addition) -> Baseline:
    """Once it is full, its most similar states are merged. Their additions can then no longer be undone."""
    if any(each.id == addition.id for each in baseline.additions):
        baseline = undo(baseline, addition.id)  # the newer stretch of an alarm holds the older one
    added = [_widened(state, baseline.states, addition.id) for state in _states_of(observations)]
    kept = list(baseline.states)
    while len(kept) + len(added) > MAX_STATES:
        kept = _with_one_fewer(kept)
    return _with_states(baseline, [*kept, *added], [*baseline.additions, addition])


def undo(baseline: Baseline, addition_id: str) -> Baseline:
    states = [state for state in baseline.states if state.addition != addition_id]
    if not states or len(states) == len(baseline.states):
        raise InputError("the baseline has no such addition that can be undone")
    return _with_states(baseline, states, baseline.additions)


def _with_states(baseline: Baseline, states: list[NormalState], additions: Sequence[Addition]) -> Baseline:
    ids = {state.addition for state in states}
    return baseline.changed(states=states, additions=[each for each in additions if each.id in ids][-MAX_ADDITIONS:])


def _states_of(observations: Observations) -> list[NormalState]:
    observations = observations.rows(settled_rows(observations.steady_db))
    states = [_fit_state(observations.rows(rows)) for rows in operating_states(observations.steady_db)]
    steady = [state for state in states if np.median(_band_spreads_db(state)) < _UNSTEADY_DB]
    if sum(state.heard_s for state in steady) < observations.heard_s / 2:
        raise InputError(
            "the sound keeps changing, as talk or clatter does, and has no steady machine in it; "
            "move the microphone nearer, and learn while the machine works"
        )
    if all(_is_plain_hiss(state) for state in steady):
        raise InputError("the sound is only hiss; check that the microphone is connected and has power")
    return steady


def _is_plain_hiss(state: NormalState) -> bool:
    """Over a whole learning this shows more surely than in one input check."""
    centre_db = np.array(state.centre_db, np.float32)
    return bool(centre_db[len(centre_db) // 4 :].std() < _FLAT_DB and total_db(centre_db) < _LOUDEST_HISS_DB)


def _band_spreads_db(state: NormalState) -> NDArray[np.float64]:
    spreads_db: NDArray[np.float64] = np.linalg.norm([state.spread_db, *state.axes_db], axis=0)
    return spreads_db


def _fit_state(observations: Observations) -> NormalState:
    state = _gaussian(observations)
    if observations.size < _FOLDS * MIN_OBSERVATIONS:
        return state
    # A start, a stop or a bang must not widen it.
    fine = _deviations(state, observations.steady_db)[:, 0]
    usual = observations.rows(np.flatnonzero(fine <= np.quantile(fine, _KEPT_SHARE)))
    rows = np.arange(usual.size)
    held_out = [
        _deviations(_gaussian(usual.rows(np.delete(rows, fold))), usual.steady_db[fold])
        for fold in np.array_split(rows, _FOLDS)  # blocks of time, since neighbours are near copies
    ]
    # One block may hold a way of working that no other has. The fit knows it, so it must not widen the limits too.
    reached = np.sort([np.quantile(block, _HELD_OUT_SHARE, axis=0) for block in held_out], axis=0)[-2]
    fine_limit, broad_limit = _rounded(np.clip((reached - _CHANCE) * _MARGINS, _LEAST_LIMITS, _MOST_LIMITS))
    kept = {"heard_s": state.heard_s, "has_clatter": state.has_clatter}
    return _gaussian(usual).model_copy(update={"fine_limit": fine_limit, "broad_limit": broad_limit, **kept})


def _deviations(state: NormalState, steady_db: Levels) -> Levels:
    states = StateSet([state], len(state.centre_db))
    return states.deviations((steady_db - states.centres_db)[None])[0]


def _gaussian(observations: Observations) -> NormalState:
    """With the least limits."""
    steady_db = observations.steady_db.astype(np.float64)
    centre_db = steady_db.mean(axis=0)
    changes_db = (steady_db - centre_db) / np.sqrt(observations.size)
    axes_db, rest_db2 = _main_axes(changes_db, observations.size // _OBSERVATIONS_PER_AXIS)
    flicker_db = np.median(observations.mean_db - steady_db, axis=0).clip(0, 2 * _UNSTEADY_DB)
    spread_db = np.sqrt(np.maximum(rest_db2, (_FLICKER_SHARE * flicker_db) ** 2) + _LEAST_SPREAD_DB**2)
    own_flicker_db = np.maximum(flicker_db - _NOISE_FLICKER_DB[: len(centre_db)], 0)
    heard_s = observations.heard_s
    hump_db = _LEAST_HUMP_DB + _BRIEF_HUMP_DB_S / heard_s + _FLICKER_HUMP_SHARE * np.sqrt(np.mean(own_flicker_db**2))
    knock_db = np.quantile(observations.knock_db, 0.75, axis=0)
    return NormalState(
        centre_db=_rounded(centre_db),
        spread_db=_rounded(spread_db),
        axes_db=[_rounded(axis) for axis in axes_db],
        hump_db=round(float(hump_db), 2),
        fine_limit=_LEAST_LIMITS[0],
        broad_limit=_LEAST_LIMITS[1],
        knock_db=_rounded(knock_db),
        has_clatter=bool((observations.knock_db - knock_db).max() > _CLATTER_DB),
        heard_s=heard_s,
    )


def _main_axes(rows_db: NDArray[np.float64], count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The largest axes of the covariance that these rows add up to, and the variance that they leave in each band."""
    covariance = rows_db.T @ rows_db
    variances, directions = np.linalg.eigh(covariance)
    axes_db = (directions * np.sqrt(variances.clip(0))).T[::-1][: min(count, MAX_AXES)]
    return axes_db, np.maximum(covariance.diagonal() - np.sum(axes_db**2, axis=0), 0)


def _widened(state: NormalState, known: Sequence[NormalState], addition_id: str) -> NormalState:
    """A brief stretch has not shown how it varies with load and time, so it takes that from the nearest state."""
    bands = min(len(each.centre_db) for each in (state, *known))
    state = _in_bands(state, bands)
    nearest = _in_bands(min(known, key=lambda each: _apart_db(each, state, bands)), bands)
    if state.heard_s < nearest.heard_s:
        axes_db, _ = _main_axes(np.reshape([*state.axes_db, *nearest.axes_db], (-1, bands)), MAX_AXES)
        state = state.model_copy(
            update={
                "axes_db": [_rounded(axis) for axis in axes_db],
                "fine_limit": max(state.fine_limit, nearest.fine_limit),
                "has_clatter": nearest.has_clatter,
            }
        )
    return state.model_copy(update={"addition": addition_id})


def _with_one_fewer(states: list[NormalState]) -> list[NormalState]:
    bands = min(len(state.centre_db) for state in states)
    pairs = [(first, second) for second in range(len(states)) for first in range(second)]
    first, second = min(pairs, key=lambda pair: _apart_db(states[pair[0]], states[pair[1]], bands))
    merged = _merged(_in_bands(states[first], bands), _in_bands(states[second], bands))
    return [merged, *(state for index, state in enumerate(states) if index not in (first, second))]


def _merged(first: NormalState, second: NormalState) -> NormalState:
    """Each counts alike however long it was heard, so that both stay normal."""
    centres_db = np.array([first.centre_db, second.centre_db])
    own_axes_db = np.reshape([*first.axes_db, *second.axes_db], (-1, centres_db.shape[1])) / np.sqrt(2)
    axes_db, rest_db2 = _main_axes(np.vstack((own_axes_db, np.diff(centres_db, axis=0) / 2)), MAX_AXES)
    knock_bands = min(len(first.knock_db), len(second.knock_db))
    return NormalState(
        centre_db=_rounded(centres_db.mean(axis=0)),
        spread_db=_rounded(np.sqrt(np.mean(np.square([first.spread_db, second.spread_db]), axis=0) + rest_db2)),
        axes_db=[_rounded(axis) for axis in axes_db],
        hump_db=max(first.hump_db, second.hump_db),
        fine_limit=max(first.fine_limit, second.fine_limit),
        broad_limit=max(first.broad_limit, second.broad_limit),
        knock_db=_rounded(np.maximum(first.knock_db[:knock_bands], second.knock_db[:knock_bands])),
        has_clatter=first.has_clatter or second.has_clatter,
        heard_s=first.heard_s + second.heard_s,
    )


def _apart_db(first: NormalState, second: NormalState, bands: int) -> float:
    return float(np.sqrt(np.mean(np.subtract(first.centre_db[:bands], second.centre_db[:bands]) ** 2)))


def _in_bands(state: NormalState, bands: int) -> NormalState:
    lists = {"centre_db": state.centre_db[:bands], "spread_db": state.spread_db[:bands]}
    return state.model_copy(update={**lists, "axes_db": [axis[:bands] for axis in state.axes_db]})


def _rounded(values: NDArray[np.floating]) -> list[float]:
    return [round(float(value), 2) for value in values]
