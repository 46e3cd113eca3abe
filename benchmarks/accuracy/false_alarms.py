"""False alarms and health faults in simulated stable cutting, with real noise mixed in.

python -m benchmarks.accuracy.false_alarms MODEL.ewb NOISE_DIR
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from edge_app.core.events import Event
from firmware.bundle import read_bundle
from hw.source import Samples
from tests.support.streams import alarm_changes_s
from training.alarm_scoring import AlarmTally, Span
from training.scalpel.simulator import RATE_HZ, record
from training.sound.own_noise import load_noise
from training.sound.synthesis import from_db

_SNR_DB = 12.0
_BLADE_S = 20  # then the blade, the gain and the room change, without a pause


def noisy_cuts(noise: Path, minutes: int, rng: np.random.Generator, snr_db: float = _SNR_DB) -> Iterator[Samples]:
    """Each noise clip is scaled by its own RMS, so a tick or a sneeze is far louder than the SNR suggests."""
    clips = load_noise(noise, RATE_HZ, 1)
    waiting = np.zeros(0, np.float32)
    for _ in range(minutes * 60 // _BLADE_S):
        sound, _ = record(rng, [("stable", _BLADE_S)])
        while len(waiting) < len(sound):
            waiting = np.concatenate([waiting, *(clips[index] for index in rng.permutation(len(clips)))])
        mixed = waiting[: len(sound)]
        waiting = waiting[len(sound) :]
        yield (sound + mixed * sound.std() * from_db(-snr_db)).clip(-1, 1)


def main(model: Path, noise: Path, minutes: int = 60, snr_db: float = _SNR_DB, seed: int = 902) -> None:
    tally = AlarmTally()
    health = list[Event]()
    cuts = noisy_cuts(noise, minutes, np.random.default_rng(seed), snr_db)
    changes_s = alarm_changes_s(read_bundle(model), cuts, RATE_HZ, health)
    faults = [(round(event.at_s, 1), event.cause) for event in health]
    tally.add([Span(0, 60 * minutes, "stable")], ["stable"], changes_s)
    print(json.dumps({**tally.figures(), "alarms_at_s": changes_s[::2], "health_events": faults}))


if __name__ == "__main__":
    typer.run(main)
