"""The statistics by which a device tells input that is unlike the training's."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge_app.core.input_check import Distance, InputStats, StatsVector
from firmware.manifest import Gaussian, InputProfile

_USUAL_FLAW_SHARE = 0.1
_LEAD_MARGIN = 0.4


def fit_profile(
    training: Sequence[InputStats],
    held_out: Sequence[InputStats],
    as_recorded: Sequence[InputStats],
    least_spread: float,
    margin: float,
    other: Gaussian | None = None,
) -> InputProfile:
    """The profile of one label, or of all input.

    Its limits are those that held-out input needs, times `margin`: the next recording will differ as much again.
    """
    training_vectors = np.array([stats.vector for stats in training])
    held_out_vectors = np.array([stats.vector for stats in held_out])
    distances = Distance(fit_gaussian(training_vectors, least_spread))(held_out_vectors)
    lead_limit = 0.0
    if other:
        leads = distances - Distance(other)(held_out_vectors)
        lead_limit = round(float(np.percentile(leads, 99)) + _LEAD_MARGIN, 3)
    flaws = Counter(stats.flaw for stats in as_recorded if stats.flaw)
    return InputProfile(
        own=fit_gaussian(np.concatenate((training_vectors, held_out_vectors)), least_spread),
        limit=round(margin * max(1.0, float(np.percentile(distances, 95))), 3),
        other=other,
        lead_limit=lead_limit,
        usual_flaws=sorted(flaw for flaw, count in flaws.items() if count > _USUAL_FLAW_SHARE * len(as_recorded)),
    )


def fit_gaussian(vectors: StatsVector, least_spread: float) -> Gaussian:
    centre = vectors.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh((vectors - centre).T @ (vectors - centre) / len(vectors))
    whitening = directions / np.sqrt(variances.clip(0) + least_spread**2)
    return Gaussian(centre=centre.round(4).tolist(), whitening=whitening.round(5).tolist())
