"""Made-up pump sound, for `simulate` and `demo`: a hum, with hiss while the pump cavitates."""

from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from training.sound.simulated import write_split

RATE_HZ = 16_000
NORMAL = "normal"
CAVITATION = "cavitation"


def write_set(folder: Path, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    for split, count in (("train", 12), ("test", 3)):
        (folder / split).mkdir(parents=True)
        for label in (NORMAL, CAVITATION):
            write_split(folder / split / label, "pump", count, partial(_write_clip, label), rng)
    return write_stream(folder, rng, None)


def write_stream(folder: Path, rng: np.random.Generator, seconds: float | None) -> Path:
    """The pump cavitates for the middle third of the time."""
    third_samples = round((seconds or 12) * RATE_HZ / 3)
    is_cavitating = np.repeat([False, True, False], third_samples)
    path = folder / "stream.wav"
    soundfile.write(path, _sound(is_cavitating, rng), RATE_HZ)
    return path


def _write_clip(label: str, path: Path, rng: np.random.Generator) -> None:
    soundfile.write(path, _sound(np.full(5 * RATE_HZ, label == CAVITATION), rng), RATE_HZ)


def _sound(is_cavitating: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.float64]:
    """`is_cavitating` has a value for each sample."""
    times_s = np.arange(len(is_cavitating)) / RATE_HZ
    vane_hz = rng.uniform(270, 320)
    hum = sum(np.sin(2 * np.pi * vane_hz * order * times_s) / order for order in range(1, 5))
    flow = np.convolve(rng.normal(size=len(times_s)), np.hanning(12) / 6, "same")
    hiss = np.diff(rng.normal(size=len(times_s) + 1))
    return rng.uniform(0.04, 0.08) * (hum + flow + 0.6 * is_cavitating * hiss)
