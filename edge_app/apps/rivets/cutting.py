"""Finds the rivets in a row's gate curves and cuts each one out, whatever the speed of the probe."""

from collections.abc import Sequence
from statistics import median
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edge_app.apps.rivets.gates import Curves, UnfitRowError
from firmware.manifest import Record
from hw.scan_block import GATES

POSITIONS = 32  # of a cut-out
Trace = NDArray[np.float32]  # one value for each reading
PerGate = Annotated[list[float], Field(min_length=GATES, max_length=GATES)]

# From a bump's centre, in its widths at half height
_REACH = 1.3
_BASELINE_REACH = 2.2
_LEAST_REACH = 0.9
_EDGES = np.array([-_BASELINE_REACH, *np.linspace(-_REACH, _REACH, POSITIONS + 1), _BASELINE_REACH])
_FOOT = 0.6  # of the least height: a bump ends only below this, so a dip in its top makes no second one
_SPIKE = 2.0  # of the mean second difference: about four standard deviations of the noise
_SMOOTHING = 1 / 16  # of the distance between rivets
_MIN_WIDTH_READINGS = 3
_LEAST_WIDTH_RATIO = 0.5  # to the row's usual bump


class Bump(NamedTuple):
    """The rise in a row's trace over one rivet."""

    centre: float  # in readings
    width: float  # at half height
    height: float


class Signature(Record):
    """What the training scans showed of this probe on this kind of plate."""

    plate: PerGate  # the gates over bare plate
    bump_weights: PerGate  # turn gates into a trace that rises over a rivet
    least_height: float = Field(gt=0)  # in that trace
    level_range: tuple[float, float]  # of a row's median `strength_of`
    greatest_dip: float = Field(gt=0)  # below that median
    level_exponent: float = Field(ge=0, le=1)  # how a bump grows with the level, through gain and lift-off
    greatest_jump: float = Field(gt=0)  # see `jumps`


def cut_row(curves: Curves, signature: Signature, count: int) -> NDArray[np.float32]:
    """(count, POSITIONS, GATES). Raises UnfitRowError unless the row shows that many rivets, whole."""
    curves = without_spikes(curves)
    _check_level(smoothed(strength_of(curves, signature.plate), count), signature)
    trace = curves @ np.array(signature.bump_weights, np.float32)
    bumps = find_bumps(trace, signature.least_height, count)
    if len(bumps) != count:
        raise UnfitRowError("rivet_count", f"it shows {len(bumps)} rivets, not {count}; check the probe's path")
    usual_width = median(bump.width for bump in bumps)
    for position, (bump, jump) in enumerate(zip(bumps, jumps(trace, bumps), strict=True), 1):
        if not _LEAST_REACH * bump.width <= bump.centre <= len(trace) - 1 - _LEAST_REACH * bump.width:
            raise UnfitRowError("cut_short", f"rivet {position} is cut short; start earlier and end later")
        ratio = min(bump.width / usual_width, usual_width / bump.width)
        if jump > signature.greatest_jump or ratio < _LEAST_WIDTH_RATIO or bump.width < _MIN_WIDTH_READINGS:
            raise UnfitRowError("gap", f"the signal breaks at rivet {position}; data was lost, or the probe jerked")
    rivets, plates = cut_out(curves, bumps)
    strengths = strength_of(plates, signature.plate)[:, None, None].clip(0.1)
    return rivets / strengths**signature.level_exponent


def _check_level(level: Trace, signature: Signature) -> None:
    low, high = signature.level_range
    usual = float(np.median(level))
    if not low <= usual <= high:
        reason = f"the signal has {usual:.0%} of its usual strength; check the probe's lift-off, the gain and the unit"
        raise UnfitRowError("lifted", reason)
    if usual - level.min() > signature.greatest_dip:
        reason = f"the probe lifted {level.argmin() / len(level):.0%} of the way along; check its path"
        raise UnfitRowError("lifted", reason)


def strength_of(plates: Curves, usual: Sequence[float]) -> Trace:
    """The signal's strength against the usual bare plate. It falls as the probe lifts."""
    return (plates @ np.array(usual) / (np.square(usual).sum() + 1e-30)).astype(np.float32)


def without_spikes(curves: Curves) -> Curves:
    """The median of three, only where a reading is far from it: everywhere, it would blur what the gates share."""
    before = curves[:-2]
    here = curves[1:-1]
    after = curves[2:]
    middle = np.maximum(np.minimum(before, here), np.minimum(np.maximum(before, here), after))
    noise = np.abs(before - 2 * here + after).mean(axis=0)
    is_spike = np.abs(here - middle) > _SPIKE * noise
    return np.where(is_spike, middle, here)


def smoothed(trace: Trace, count: int) -> Trace:
    width_readings = int(_SMOOTHING * len(trace) / count) | 1  # odd, so that nothing shifts
    return np.asarray(cv2.blur(trace[None], (width_readings, 1))[0], np.float32)


def above_baseline(trace: Trace, count: int) -> Trace:
    """Whatever is wider than the distance between two rivets is drift."""
    width_readings = (len(trace) // count) | 1
    kernel = np.ones((1, width_readings), np.uint8)
    return np.asarray(cv2.morphologyEx(smoothed(trace, count)[None], cv2.MORPH_TOPHAT, kernel)[0], np.float32)


def find_bumps(trace: Trace, least_height: float, count: int) -> list[Bump]:
    """`count` sets only the scale of the filters."""
    raised = np.concatenate(([0], above_baseline(trace, count), [0]), dtype=np.float32)
    edges = np.flatnonzero(np.diff(raised > _FOOT * least_height)).reshape(-1, 2) + 1
    bumps = []
    for first, end in edges:
        height = float(raised[first:end].max())
        if height >= least_height:
            half = max(height / 2, _FOOT * least_height)
            left, right = first + np.flatnonzero(raised[first:end] >= half)[[0, -1]]
            rise = left - (raised[left] - half) / (raised[left] - raised[left - 1])
            fall = right + (raised[right] - half) / (raised[right] - raised[right + 1])
            bumps.append(Bump(float(rise + fall) / 2 - 1, float(fall - rise), height))
    return bumps


def jumps(trace: Trace, bumps: Sequence[Bump]) -> list[float]:
    """Each bump's largest step between two readings beyond the steps around it, as a share of its height.

    Without a time or a count in the data, this is all that tells of lost readings.
    """
    steps = np.diff(trace)
    steps = np.concatenate((steps[:1], steps, steps[-1:]))
    excess = np.abs(steps[1:-1] - (steps[:-2] + steps[2:]) / 2)
    shares = []
    for centre, width, height in bumps:
        first = max(0, int(centre - _REACH * width))
        end = int(centre + _REACH * width) + 1
        shares.append(float(excess[first:end].max(initial=0)) / height)
    return shares


def cut_out(curves: Curves, bumps: Sequence[Bump]) -> tuple[NDArray[np.float32], Curves]:
    """Returns the rivets, and the gates of the bare plate beside each.

    A rivet has POSITIONS even steps of its own width, less the line between the bare plate on its two sides.
    """
    centres = np.array([bump.centre for bump in bumps])
    limits = np.concatenate(([0], (centres[:-1] + centres[1:]) / 2 + 0.5, [len(curves)]))
    edges = centres[:, None] + 0.5 + np.outer([bump.width for bump in bumps], _EDGES)
    # Where a neighbour or the row's end is near, the baseline is the last reading before it.
    edges[:, 1:-1] = edges[:, 1:-1].clip(limits[:-1, None] + 1, limits[1:, None] - 1)
    edges = edges.clip(limits[:-1, None], limits[1:, None])
    # The mean between each two edges filters and resamples at once.
    sums = np.concatenate((np.zeros((1, GATES)), curves.cumsum(axis=0, dtype=np.float64)))
    below = np.minimum(edges.astype(int), len(curves) - 1)
    integrals = sums[below] + (edges - below)[..., None] * curves[below]
    spans = np.diff(edges)[..., None]
    means = np.where(spans > 1e-6, np.diff(integrals, axis=1) / np.maximum(spans, 1e-6), curves[below[:, 1:]])
    middles = (edges[:, :-1] + edges[:, 1:]) / 2
    along = ((middles - middles[:, :1]) / np.maximum(middles[:, -1:] - middles[:, :1], 1))[..., None]
    rivets = means - means[:, :1] * (1 - along) - means[:, -1:] * along
    return rivets[:, 1:-1].astype(np.float32), means[:, [0, -1]].mean(axis=1, dtype=np.float32)
