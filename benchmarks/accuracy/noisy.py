"""A sound model's figures on labelled recordings with real noise mixed in.

python -m benchmarks.accuracy.noisy MODEL.ewb DATA NOISE_FILE... [--snr-db N]
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import typer

from firmware.bundle import read_bundle
from tests.support.streams import read_mono
from training.applications import recipe_of
from training.folders import choose_split
from training.sound.own_noise import load_noise
from training.sound.recordings import find_recordings, write_track
from training.sound.synthesis import from_db


def main(model: Path, data: Path, noise: list[Path], snr_db: float = 0.0) -> None:
    """Every recording is scored once with each noise file, which is repeated to its length and scaled by its RMS."""
    bundle = read_bundle(model)
    with tempfile.TemporaryDirectory() as scratch:
        for number, recording in enumerate(find_recordings(choose_split(data, "test"))):
            sound, rate_hz = read_mono(recording.path)
            for count, noise_path in enumerate(noise):
                (clip,) = load_noise(noise_path, rate_hz, 1)
                path = Path(scratch, f"{number}-{count}.wav")
                mixed = sound + np.resize(clip, len(sound)) * sound.std() * from_db(-snr_db)
                soundfile.write(path, mixed, rate_hz, subtype="FLOAT")
                write_track(path, recording.spans)
        print(json.dumps(recipe_of(bundle.manifest.application).evaluate(bundle, Path(scratch), None, None)))


if __name__ == "__main__":
    typer.run(main)
