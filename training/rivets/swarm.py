"""Particle swarm optimization."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.float64]

_FIRST_INERTIA = 0.9
_LAST_INERTIA = 0.4
_LEARNING_FACTOR = 2.0  # towards a particle's own best, and towards the swarm's
_TOP_SPEED = 0.5  # of the starting positions' spread; with factors of 2 an unlimited swarm flies apart


def inertia(progress: float) -> float:
    """High for long, so that the swarm searches widely before it settles."""
    return _LAST_INERTIA + (_FIRST_INERTIA - _LAST_INERTIA) * (1 - progress**2)


def search(
    error_of: Callable[[Positions], float], start: Positions, rounds: int, rng: np.random.Generator
) -> tuple[Positions, list[float]]:
    """From (particles, dimensions) to the best position, and the least error at the start and after each round."""
    positions = start.copy()
    bests = start.copy()
    velocities = np.zeros_like(start)
    top_speed = _TOP_SPEED * start.std()
    best_errors = np.array([error_of(position) for position in positions])
    history = [float(best_errors.min())]
    for done in range(1, rounds + 1):
        own, shared = _LEARNING_FACTOR * rng.random((2, *start.shape))
        velocities = (
            inertia(done / rounds) * velocities
            + own * (bests - positions)
            + shared * (bests[best_errors.argmin()] - positions)
        )
        velocities = velocities.clip(-top_speed, top_speed)
        positions += velocities
        errors = np.array([error_of(position) for position in positions])
        is_better = errors < best_errors
        bests[is_better] = positions[is_better]
        best_errors[is_better] = errors[is_better]
        history.append(float(best_errors.min()))
    return bests[best_errors.argmin()], history
