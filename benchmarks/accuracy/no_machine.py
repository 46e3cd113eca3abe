"""Named alarms from sound with no machine in it, such as talk and rooms. The aim is none.

python -m benchmarks.accuracy.no_machine MODEL.ewb SOUND_DIR...
"""

import json
from pathlib import Path

import numpy as np
import typer

from firmware.bundle import read_bundle
from tests.support.streams import model_rate_hz, named_alarms
from training.sound.own_noise import load_noise
from training.sound.synthesis import from_db

_LEVELS_DB = (-50, -35, -20)


def main(model: Path, folders: list[Path]) -> None:
    """A folder's files are played one after the other, each at the same RMS."""
    bundle = read_bundle(model)
    rate_hz = model_rate_hz(bundle)
    for folder in folders:
        sound = np.concatenate(load_noise(folder, rate_hz, 1))
        alarms = {f"{level_db} dBFS": named_alarms(bundle, sound * from_db(level_db)) for level_db in _LEVELS_DB}
        print(json.dumps({"folder": str(folder), "seconds": round(len(sound) / rate_hz), "alarms": alarms}))


if __name__ == "__main__":
    typer.run(main)
