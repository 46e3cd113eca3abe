import numpy as np
import pytest
import soxr

from firmware import keys
from tests.support.processes import edgewarden
from training.scalpel import simulator

# An emulated CPU is slow, so the network is small and decides every 20 ms.
SMALL = ("layers=1", "units=16", "heads=0", "hops_per_frame=1", "epochs=3", "onsets=20")


@pytest.fixture(scope="session")
def cutter(tmp_path_factory):
    """A folder with a small scalpel model, its key, and sound to play to it."""
    folder = tmp_path_factory.mktemp("cutter")
    rng = np.random.default_rng(5)
    keys.generate(folder / "key")
    (folder / "cuts").mkdir()
    for index in range(25):
        recorded = simulator.record(rng, [("stable", 0.8), ("too_fast", 0.7), ("stable", 0.8)])
        simulator.write_recording(folder / "cuts" / f"{index}.wav", *recorded)
    edgewarden("train", "scalpel", folder / "cuts", "--out", folder / "run", *(f"--set={each}" for each in SMALL))
    edgewarden("quantize", folder / "run", "--out", folder / "sound.ewb", "--key", folder / "key.key")
    sound, _ = simulator.record(rng, [("stable", 3), ("too_fast", 3)])
    pcm = np.rint(32767 * soxr.resample(sound, simulator.RATE_HZ, 48_000)).astype("<i2").repeat(2).reshape(12, -1)
    # Two seconds of each: the device would take a shorter loop for a card that repeats its buffer.
    (folder / "stable.raw").write_bytes(pcm[1:5].tobytes())
    (folder / "too_fast.raw").write_bytes(pcm[7:11].tobytes())
    return folder
