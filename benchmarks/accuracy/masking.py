"""Whether other sound over a standing fault clears its alarm, and whether the alarm clears once the fault has ended.

python -m benchmarks.accuracy.masking MODEL.ewb SOUND_DIR
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from firmware.bundle import read_bundle
from hw.source import Samples
from tests.support.streams import alarm_changes_s
from training.alarm_scoring import spans_of
from training.boiler import furnace
from training.scalpel import simulator
from training.sound.own_noise import load_noise
from training.sound.synthesis import from_db

_OVER_FAULT_DB = (0, 5, 10, 20, 30)
# Positions in a trial
_FAULT_S = 4
_MASKED_S = 9
_FAULT_END_S = 19
_END_S = 26
_PEAK = 0.9


def _simulated(application: str, trial: int, rng: np.random.Generator) -> tuple[Samples, int]:
    lengths_s = _FAULT_S, _FAULT_END_S - _FAULT_S, _END_S - _FAULT_END_S
    if application == "boiler":
        states = "no_leak", furnace.BANKS[trial % len(furnace.BANKS)], "no_leak"
        spans = spans_of(list(zip(states, lengths_s, strict=True)), furnace.RATE_HZ)
        return furnace.record(rng, spans)[:, 0], furnace.RATE_HZ
    states = "stable", simulator.STATES[1 + trial % 2], "stable"
    return simulator.record(rng, list(zip(states, lengths_s, strict=True)))[0], simulator.RATE_HZ


def main(model: Path, sounds: Path, trials: int = 10, seed: int = 77) -> None:
    bundle = read_bundle(model)
    rng = np.random.default_rng(seed)
    clips = load_noise(sounds, bundle.manifest.front_end["rate_hz"], 1)
    for over_db in _OVER_FAULT_DB:
        counts = Counter(alarmed=0, cleared_under_cover=0, stuck_afterwards=0)
        for trial in range(trials):
            sound, rate_hz = _simulated(bundle.manifest.application, trial, rng)
            masked = slice(_MASKED_S * rate_hz, _FAULT_END_S * rate_hz)
            cover = np.concatenate([clips[index] for index in rng.permutation(len(clips))])
            sound[masked] += np.resize(cover, len(sound[masked])) * sound[masked].std() * from_db(over_db)
            # Clipping would hold the alarm by itself.
            changes_s = alarm_changes_s(bundle, [sound * min(1.0, _PEAK / np.abs(sound).max())], rate_hz)
            if sum(at_s < _MASKED_S for at_s in changes_s) % 2:
                counts["alarmed"] += 1
                counts["cleared_under_cover"] += any(_MASKED_S < at_s < _FAULT_END_S for at_s in changes_s)
                counts["stuck_afterwards"] += len(changes_s) % 2
        print(json.dumps({"over_fault_db": over_db, **counts}), flush=True)


if __name__ == "__main__":
    typer.run(main)
