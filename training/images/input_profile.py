"""The input profile of the training pictures."""

from collections.abc import Sequence

from edge_app.apps.vision.input_stats import input_stats_of
from edge_app.apps.vision.picture import Brightness
from edge_app.core.input_check import ANY_LABEL
from firmware.manifest import InputProfile
from training.images.samples import Sample, StoredSample
from training.input_profile import fit_profile
from training.subsampling import thinned

_LEAST_SPREAD = 0.15  # of a logarithm
_MOST_PICTURES = 2000
_MARGIN = 4.0  # a site's lamps and load vary more than its labelled frames do


def picture_profiles(training: Sequence[StoredSample], held_out: Sequence[Sample]) -> dict[str, InputProfile]:
    training_stats = [input_stats_of(Brightness(sample.image).grey) for sample in thinned(training, _MOST_PICTURES)]
    held_out_stats = [input_stats_of(Brightness(sample.image).grey) for sample in held_out]
    return {ANY_LABEL: fit_profile(training_stats, held_out_stats, training_stats, _LEAST_SPREAD, _MARGIN)}
