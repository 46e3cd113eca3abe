"""Fits the rivets' front end to the training scans: how to find a rivet, and how to scale its gates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_app.apps.rivets.application import distance_from_normal
from edge_app.apps.rivets.cutting import (
    Signature,
    above_baseline,
    cut_out,
    find_bumps,
    jumps,
    smoothed,
    strength_of,
    without_spikes,
)
from edge_app.apps.rivets.gates import Curves
from hw.errors import InputError
from hw.scan_block import GATES

_FIRST_GUESS = 0.35  # of a row's highest bump
_LEAST_HEIGHT = 0.5  # of the lowest bumps seen
_LEVEL_MARGIN = 0.4  # of the range seen, on either side
_LEAST_LEVEL_MARGIN = 0.1
_MARGIN = 2.0  # on the largest dip, jump and oddness that are usual
_LEAST_JUMP = 0.05
_LEAST_ODDNESS = 0.1
_LEAST_SIGNAL_SHARE = 0.05
_WHITENING_FLOOR = 1e-5  # of a gate's variance: below it lies only rounding


class Row(NamedTuple):
    """The gate curves of a scanned row, and how many rivets it has."""

    curves: Curves
    rivets: int


def learn_signature(rows: Sequence[Row]) -> Signature:
    """How rivets show in these rows. It needs no knowledge of the instrument, nor of which gates they raise."""
    rows = [Row(without_spikes(curves), count) for curves, count in rows]
    bump_weights = _bump_weights(rows)
    traces = [(curves @ bump_weights).astype(np.float32) for curves, _ in rows]
    highest = np.median([above_baseline(trace, row.rivets).max() for trace, row in zip(traces, rows, strict=True)])
    found = []
    for row, trace in zip(rows, traces, strict=True):
        bumps = find_bumps(trace, _FIRST_GUESS * highest, row.rivets)
        if len(bumps) == row.rivets:
            found.append((row, trace, bumps))
    if len(found) < len(rows) / 2:
        raise InputError(
            f"only {len(found)} of {len(rows)} rows show as many rivets as they have labels; "
            "label every rivet of a row, and scan some bare plate before the first and after the last"
        )
    plates = [cut_out(row.curves, bumps)[1] for row, _, bumps in found]
    plate = np.median(np.concatenate(plates), axis=0).tolist()
    strengths = [strength_of(each, plate) for each in plates]
    heights = [bump.height for _, _, bumps in found for bump in bumps]
    levels = [smoothed(strength_of(row.curves, plate), row.rivets) for row, _, _ in found]
    # A few lifted rows among the training scans must not make lifting look usual.
    low, high = np.percentile([np.median(level) for level in levels], [5, 95])
    usual_dip = np.percentile([np.median(level) - level.min() for level in levels], 90)
    margin = max(_LEAST_LEVEL_MARGIN, _LEVEL_MARGIN * (high - low))
    usual_jump = np.percentile([jump for _, trace, bumps in found for jump in jumps(trace, bumps)], 99)
    return Signature(
        plate=plate,
        bump_weights=bump_weights.tolist(),
        least_height=_LEAST_HEIGHT * np.percentile(heights, 1),
        level_range=(low - margin, high + margin),
        greatest_dip=max(_LEAST_LEVEL_MARGIN, _MARGIN * usual_dip),
        level_exponent=_exponent(np.concatenate(strengths), heights),
        greatest_jump=max(_LEAST_JUMP, _MARGIN * usual_jump),
    )


def noise_of(rivets: NDArray[np.float32]) -> NDArray[np.float32]:
    """Samples of the gates' noise: along the scan the signal is smooth, so a fourth difference leaves nothing else."""
    return (np.diff(rivets, 4, axis=1).reshape(-1, GATES) / np.sqrt(70)).astype(np.float32)


def learn_scaling(rivets: NDArray[np.float32], is_normal: NDArray[np.bool_]) -> dict[str, Any]:
    """Whitens the gates, since a deep crack changes the late ones by far less than lift-off changes them all.

    Mixtures of gates that hold only noise stay small, or the network would learn the training rivets by them.
    """
    centre = rivets[is_normal].mean(axis=0)
    deviations = (rivets - centre).reshape(-1, GATES).astype(np.float64)
    spread = np.maximum(deviations.std(axis=0), 1e-12)
    floor = _WHITENING_FLOOR * np.eye(GATES)
    variances, directions = np.linalg.eigh(np.cov(deviations / spread, rowvar=False) + floor)
    whitening = directions / np.sqrt(variances) @ directions.T / spread[:, None]
    noise_shares, directions = np.linalg.eigh(np.cov(noise_of(rivets) @ whitening, rowvar=False))
    shrinking = directions * (1 - noise_shares).clip(_LEAST_SIGNAL_SHARE) @ directions.T
    whitening = whitening @ shrinking
    whitening /= (deviations @ whitening).std() + 1e-12
    usual_oddness = np.percentile(distance_from_normal((rivets[is_normal] - centre) @ whitening), 99)
    return {
        "centre": centre.tolist(),
        "whitening": whitening.tolist(),
        "greatest_oddness": round(max(_LEAST_ODDNESS, _MARGIN * float(usual_oddness)), 3),
    }


def _bump_weights(rows: Sequence[Row]) -> NDArray[np.float64]:
    """The direction in which the gates move most against their own noise, and with the sign of their long tail."""
    noise = np.maximum(np.mean([np.abs(np.diff(curves, 2, axis=0)).mean(axis=0) for curves, _ in rows], axis=0), 1e-12)
    deviations = np.concatenate([curves - np.median(curves, axis=0) for curves, _ in rows]) / noise
    direction = np.linalg.eigh(deviations.T.astype(np.float64) @ deviations)[1][:, -1]
    return direction / noise * np.copysign(1, (deviations @ direction).mean())


def _exponent(strengths: NDArray[np.float32], heights: Sequence[float]) -> float:
    """The power of the plate's strength by which bumps grow. 0 if that strength is absent or never changes."""
    if np.percentile(strengths, 5) < 0.5 or strengths.std() < 0.01:
        return 0.0
    return float(np.clip(np.polyfit(np.log(strengths.clip(0.1)), np.log(heights), 1)[0], 0, 1))
