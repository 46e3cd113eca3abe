"""Simulated leaks of every kind that grow, each on a sensor that the model has never heard. All should alarm and stay.

python -m benchmarks.accuracy.growing_leaks MODEL.ewb [--leaks N] [--growth-db N] [--gain-db N] [--seed N]
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from edge_app.core.events import Event
from edge_app.core.monitor import Monitor
from firmware.bundle import Bundle, read_bundle
from tests.support.streams import in_blocks
from training.alarm_scoring import spans_of
from training.boiler.furnace import BANKS, RATE_HZ, record
from training.boiler.simulator import NO_LEAK
from training.sound.synthesis import from_db

_CALM_S = 8
_LEAK_S = 40


def events_of_leak(
    bundle: Bundle, rng: np.random.Generator, bank: str, growth_db: float, gain_db: float
) -> list[Event]:
    sound = record(rng, spans_of([(NO_LEAK, _CALM_S), (bank, _LEAK_S)], RATE_HZ), growth_db=growth_db)[:, 0]
    monitor = Monitor(bundle)
    blocks = in_blocks([(sound * from_db(gain_db)).clip(-1, 1)], RATE_HZ)
    return [event for block in blocks for step in monitor.feed([block]) for event in step.events]


def main(model: Path, leaks: int = 40, growth_db: float = 25, gain_db: float = 0, seed: int = 904) -> None:
    bundle = read_bundle(model)
    counts = Counter(leaks=leaks, alarmed=0, cleared=0)
    for index, rng in enumerate(np.random.default_rng(seed).spawn(leaks)):
        events = events_of_leak(bundle, rng, BANKS[index % len(BANKS)], growth_db, gain_db)
        counts["alarmed"] += any(event.kind == "alarm" and event.at_s > _CALM_S for event in events)
        counts["cleared"] += any(event.kind == "clear" for event in events)
        counts.update({f"health {event.cause}" for event in events if event.kind == "health" and event.cause})
    print(json.dumps(counts))


if __name__ == "__main__":
    typer.run(main)
