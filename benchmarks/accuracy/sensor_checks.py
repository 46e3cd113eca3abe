"""What the checks of a microphone, which need no model, make of good recordings.

python -m benchmarks.accuracy.sensor_checks SOUND_DIR...
"""

import json
from collections import Counter
from pathlib import Path

import typer

from edge_app.apps.sound.input_stats import LONGEST_LOOP_S, input_stats_of, is_looped, stats_samples
from hw.sound_file import SUFFIXES
from tests.support.streams import read_mono
from training.folders import visible_files
from training.sound.data import widest_band_hz


def main(folders: list[Path]) -> None:
    for folder in folders:
        flaws = Counter[str]()
        for path in visible_files(folder):
            if path.suffix.lower() not in SUFFIXES:
                continue
            samples, rate_hz = read_mono(path)
            top_hz = widest_band_hz(rate_hz)
            length = stats_samples(rate_hz, top_hz)
            for end in range(length, len(samples) + 1, length):
                recent = samples[max(0, end - round(LONGEST_LOOP_S * rate_hz)) : end, None]
                flaws["looped" if is_looped(recent) else input_stats_of(recent[-length:], rate_hz, top_hz).flaw] += 1
        print(json.dumps({"folder": str(folder), "checks": flaws.total(), **{k: n for k, n in flaws.items() if k}}))


if __name__ == "__main__":
    typer.run(main)
