"""Step times: the budget, their summary, and `bench`."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np

from edge_app.core.events import Payload
from edge_app.core.monitor import Monitor
from edge_app.core.payloads import StepTimes
from edge_app.offline.selftest import read_vectors
from firmware.bundle import SELFTEST_INPUTS, Bundle
from firmware.errors import FirmwareError

STEP_BUDGET_S = 0.035


def summarize_ms(durations_s: Sequence[float]) -> StepTimes:
    p50, p99, p99_9, longest = (1000 * np.percentile(durations_s, [50, 99, 99.9, 100])).round(3).tolist()
    return {"p50": p50, "p99": p99, "p99_9": p99_9, "max": longest}


def time_steps(
    monitor: Monitor, steps: int, warm_up_steps: int, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Whole steps, from a hop of new input to the decision, on the bundle's own self-test input."""
    durations_s: list[float] = []
    blocks = monitor.application.as_blocks(read_vectors(monitor.bundle, SELFTEST_INPUTS))
    decided_at = 0
    for count, block in enumerate(cycle(blocks)):
        if count - decided_at > 2 * len(blocks):
            break
        started_s = clock()
        if sum(step.scores_q15 is not None for step in monitor.feed([block])):
            durations_s.append(clock() - started_s)
            decided_at = count
        if len(durations_s) == warm_up_steps + steps:
            return durations_s[warm_up_steps:]
    raise FirmwareError(f"{monitor.bundle.name}: its self-test input leads to no decision; train it again")


def bench(bundle: Bundle, threads: int, steps: int, warm_up_steps: int = 100) -> Payload:
    return {
        "step_ms": summarize_ms(time_steps(Monitor(bundle, threads=threads), steps, warm_up_steps)),
        "steps": steps,
        "threads": threads,
        "hop_ms": bundle.manifest.hop_ms,
        "budget_ms": 1000 * STEP_BUDGET_S,
    }
