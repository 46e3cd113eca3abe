"""The time from the start of a fault to its alarm, counted in samples, so that no busy host changes it."""

import numpy as np

from firmware.bundle import read_bundle
from tests.support.onsets import onset_stream
from tests.support.paths import RELEASED
from tests.support.streams import alarm_changes_s, model_rate_hz
from training.alarm_scoring import AlarmTally

ONSETS = 100


def test_the_scalpel_alarms_within_35_ms_of_input_at_p95():
    """The released model never changes, so this holds the front end, the smoothing and the trigger to the target."""
    bundle = read_bundle(RELEASED / "bundles" / "scalpel.ewb")
    sound, spans = onset_stream(bundle, ONSETS, np.random.default_rng(0))
    tally = AlarmTally()
    tally.add(spans, bundle.manifest.normal, alarm_changes_s(bundle, [sound], model_rate_hz(bundle)))
    assert tally.missed.total() == 0
    # This tiny model takes some unseen blades for a fault. An onset under a standing alarm has no reaction time.
    assert len(tally.reactions_s) > ONSETS / 2
    assert tally.reaction_ms(95) <= 35
