"""The statistics by which a device tells input that is unlike the training's."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge_app.core.input_check import Distance, InputStats, Traits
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
    """The limits are those that held-out input needs, times `margin`: the next recording will differ as much again."""
    first, second = (np.array([input_stats.traits for input_stats in side]) for side in (training, held_out))
    distances = Distance(fit_gaussian(first, least_spread))(second)
    flaws = Counter(input_stats.flaw for input_stats in as_recorded if input_stats.flaw)
    return InputProfile(
        own=fit_gaussian(np.concatenate((first, second)), least_spread),
        limit=round(margin * max(1.0, float(np.percentile(distances, 95))), 3),
        other=other,
        lead_limit=round(float(np.percentile(distances - Distance(other)(second), 99)) + _LEAD_MARGIN, 3)
        if other
        else 0,
        usual_flaws=sorted(flaw for flaw, count in flaws.items() if count > _USUAL_FLAW_SHARE * len(as_recorded)),
    )


def fit_gaussian(traits: Traits, least_spread: float) -> Gaussian:
    centre = traits.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh((traits - centre).T @ (traits - centre) / len(traits))
    whitening = directions / np.sqrt(variances.clip(0) + least_spread**2)
    return Gaussian(centre=centre.round(4).tolist(), whitening=whitening.round(5).tolist())
