"""A simulated machine with a few tones over noise, for baselines. It needs no model."""

import numpy as np
import soundfile

RATE_HZ = 16_000


def machine(seconds, whine=(), rate_hz=RATE_HZ, seed=0):
    """`whine` holds (start_s, end_s, amplitude) of a tone at 2.5 kHz that the machine does not normally have."""
    rng = np.random.default_rng(seed)
    times_s = np.arange(round(seconds * rate_hz)) / rate_hz
    sound = 0.01 * np.sqrt(rate_hz / RATE_HZ) * rng.standard_normal(len(times_s))
    for harmonic in range(1, 7):
        sound += 0.05 / harmonic * np.sin(2 * np.pi * 187 * harmonic * times_s)
    for start_s, end_s, amplitude in whine:
        sound += amplitude * np.sin(2 * np.pi * 2530 * times_s) * ((start_s <= times_s) & (times_s < end_s))
    return sound.astype(np.float32)


def saved(path, sound, rate_hz=RATE_HZ):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound, rate_hz)
    return path
