"""A simulated leak that grows for hours from far below the background, on a sensor that has learnt five minutes.

python -m benchmarks.accuracy.slow_leak [MODEL.ewb] [--hours N] [--bank NAME] [--seed N]
"""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from firmware.bundle import read_bundle
from tests.support.baselines import baseline_of, monitor_with, play
from training.alarm_scoring import spans_of
from training.boiler.furnace import RATE_HZ, record
from training.boiler.simulator import NO_LEAK

_LEARNT_S = 300
_PIECE_S = 600
_FROM_DB = -35.0
_TO_DB = 5.0


def main(
    model: Annotated[Path | None, typer.Argument()] = None, hours: float = 6, bank: str = "reheater", seed: int = 1905
) -> None:
    """Hours of sound do not fit in memory. So the same ten minutes of load and noise recur, under a louder leak."""
    spans = spans_of([(NO_LEAK, _LEARNT_S), (bank, _PIECE_S)], RATE_HZ)
    # With one seed, the two differ by the leak alone.
    calm, leaking = (record(np.random.default_rng(seed), spans, leaks_db=[db])[:, 0] for db in (-200, 0))
    start = _LEARNT_S * RATE_HZ
    monitor = monitor_with(baseline_of([calm[:start]], RATE_HZ), read_bundle(model) if model else None)
    pieces = round(3600 * hours / _PIECE_S)
    edges_db = np.linspace(_FROM_DB, _TO_DB, pieces + 1)
    for piece in range(pieces):
        gain = 10 ** (np.linspace(edges_db[piece], edges_db[piece + 1], len(calm) - start) / 20)
        for event in play(monitor, calm[start:] + gain * (leaking - calm)[start:], RATE_HZ):
            leak_db = _FROM_DB + (_TO_DB - _FROM_DB) * event.at_s / (pieces * _PIECE_S)
            print(f"{event.at_s / 3600:.2f} h, {leak_db:.1f} dB: {event.kind} {event.label or event.cause or ''}")
    print(json.dumps({"alarm_at_the_end": monitor.alarm_label, "health": monitor.health.status}))


if __name__ == "__main__":
    typer.run(main)
