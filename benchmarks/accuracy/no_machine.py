"""Named alarms from sound with no machine in it, such as talk and rooms. The aim is none.

python -m benchmarks.accuracy.no_machine MODEL.ewb SOUND_DIR...
"""

import json
from pathlib import Path

import numpy as np
import typer

from edge_app.core.monitor import Monitor
from firmware.bundle import Bundle, read_bundle
from hw.source import Samples
from tests.support.streams import in_blocks
from training.sound.noise import load_noise
from training.sound.synthesis import from_db

_LEVELS_DB = (-50, -35, -20)


def named_alarms(bundle: Bundle, sound: Samples) -> list[tuple[float, str | None]]:
    """The time and the label of each. `sound` is at the model's rate, and is rounded to 16 bits as a card would."""
    monitor = Monitor(bundle)
    rounded = (np.rint(sound * 32768).clip(-32768, 32767) / 32768).astype(np.float32)
    steps = (step for block in in_blocks([rounded], _rate_hz(bundle)) for step in monitor.feed([block]))
    alarms = (event for step in steps for event in step.events if event.kind == "alarm")
    return [(round(event.at_s, 2), event.label) for event in alarms if event.label in bundle.manifest.faults]


def _rate_hz(bundle: Bundle) -> int:
    return int(bundle.manifest.front_end["rate_hz"])


def main(model: Path, folders: list[Path]) -> None:
    """A folder's files are played one after the other, each at the same RMS."""
    bundle = read_bundle(model)
    for folder in folders:
        sound = np.concatenate(load_noise(folder, _rate_hz(bundle), 1))
        alarms = {f"{level_db} dBFS": named_alarms(bundle, sound * from_db(level_db)) for level_db in _LEVELS_DB}
        print(json.dumps({"folder": str(folder), "seconds": round(len(sound) / _rate_hz(bundle)), "alarms": alarms}))


if __name__ == "__main__":
    typer.run(main)
