"""Simulated boiler sound."""

import numpy as np
import pytest

from training.alarm_scoring import spans_of
from training.boiler import furnace
from training.boiler.furnace import RATE_HZ, record

LEAK = "superheater"


def sound_of(plan, distances_db=(0,), seed=1, growth_db=0):
    """Loud leaks, which a network learns in seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(furnace, "_LEAK_DB", (3, 8))
        return record(np.random.default_rng(seed), spans_of(plan, RATE_HZ), distances_db, growth_db)
