"""Simulated rows of rivets."""

import numpy as np

from edge_app.apps.rivets.gates import Gating
from training.rivets import physics
from training.rivets.physics import NORMAL, Conditions, scan_row

USUAL = Conditions(0.5, 0.0, physics.NOISE_V, 1.0, 1.0, 0.0)


def row_of(labels=(NORMAL,) * 5, seed=0, conditions=USUAL, **options):
    return Gating().gate(scan_row(np.random.default_rng(seed), list(labels), conditions, **options))
