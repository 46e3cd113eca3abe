"""Simulated ultrasonic bone cutting in an operating room.

The bands follow the published description: stable cutting rings at 5-7 kHz, a slow or stalled blade at
7-9 kHz, and a fast one is broad and irregular. All other figures are our own guesses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from hw.source import Samples
from training.alarm_scoring import Span, spans_of
from training.sound.recordings import write_track
from training.sound.simulated import write_split
from training.sound.synthesis import Signal, from_db, shaped_noise, shaped_pulses, unit_rms, wander

RATE_HZ = 51_200
STATES = ("stable", "too_slow", "too_fast")
NORMAL = ("stable", "idle")
_RECORDINGS = {"train": 60, "test": 15}
_FADE_S = 0.003
_STREAM = (
    ("idle", 1),
    ("stable", 2),
    ("too_fast", 2),
    ("stable", 4),
    ("too_slow", 2),
    ("stable", 3),
    ("idle", 2),
)
# Level against stable cutting, then the weights of the low band, the high band and the broad floor.
_MIX_DB = {
    "stable": ((-1.5, 1.5), (0, 0), (-16, -8), (-18, -11)),
    "too_slow": ((-4, 1), (-16, -8), (0, 0), (-18, -11)),
    "too_fast": ((-1, 5), (-9, -4), (-9, -4), (0, 0)),
}


@dataclass(frozen=True)
class Rig:
    """One blade, microphone and room."""

    low_hz: float
    high_hz: float
    width_hz: float
    carrier_hz: float
    gain_db: float
    response_db: Signal  # of the microphone and its position, every 500 Hz

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Rig":
        knots = RATE_HZ // 1000 + 1
        return cls(
            low_hz=rng.uniform(5600, 6400),
            high_hz=rng.uniform(7600, 8400),
            width_hz=rng.uniform(400, 750),
            carrier_hz=rng.uniform(22_500, 25_000),
            gain_db=rng.uniform(-38, -22),
            response_db=rng.normal(0, 1.5, knots) + np.linspace(0, rng.uniform(-10, 2), knots),
        )

    def response(self, hz: Signal) -> Signal:
        return 10 ** (np.interp(hz, 500 * np.arange(len(self.response_db)), self.response_db) / 20)


def record(rng: np.random.Generator, plan: Sequence[tuple[str, float]]) -> tuple[Samples, list[Span]]:
    """One recording on a new rig, going through the states of `plan` for the given seconds."""
    rig = Rig.random(rng)
    edges = np.cumsum([0, *(round(seconds * RATE_HZ) for _, seconds in plan)])
    length = int(edges[-1])
    fade = round(_FADE_S * RATE_HZ)
    sound = _handpiece(rng, rig, length) + _room(rng, length)
    rising = np.sqrt(np.arange(1, fade + 1) / fade)
    for (state, _), start, end in zip(plan, edges, edges[1:], strict=False):
        if state != "idle":
            cutting = _cutting(rng, rig, state, end - start + fade)
            cutting[:fade] *= rising
            cutting[-fade:] *= rising[::-1]
            sound[start : end + fade] += cutting[: length - start]
    return (sound * from_db(rig.gain_db)).clip(-1, 1).astype(np.float32), spans_of(plan, RATE_HZ)


def write_set(folder: Path, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    for split, count in _RECORDINGS.items():
        write_split(folder / split, "cut", count, _write_cut, rng)
    return write_stream(folder, rng)


def _write_cut(path: Path, rng: np.random.Generator) -> None:
    """Every cut has stable work and a fault, and about half have both faults."""
    faults = rng.permutation(STATES[1:])[: rng.integers(1, 3)]
    states = ["idle", *rng.permutation(["stable", "stable", *faults]).tolist(), "idle"]
    plan = [(state, rng.uniform(0.5, 1.0) if state == "idle" else rng.uniform(1.0, 2.0)) for state in states]
    write_recording(path, *record(rng, plan))


def write_stream(folder: Path, rng: np.random.Generator, seconds: float | None = None) -> Path:
    """A cut that goes through every state, repeated or cut short to last `seconds`."""
    path = folder / "stream.wav"
    samples, spans = record(rng, _STREAM)
    if seconds is None:
        write_recording(path, samples, spans)
    else:
        soundfile.write(path, np.resize(samples, round(seconds * RATE_HZ)), RATE_HZ, subtype="PCM_16")
    return path


def write_recording(path: Path, samples: Samples, spans: Sequence[Span]) -> None:
    """A WAV file with its Audacity label track."""
    soundfile.write(path, samples, RATE_HZ, subtype="PCM_16")
    write_track(path, spans)


def _cutting(rng: np.random.Generator, rig: Rig, state: str, length: int) -> Signal:
    level, low, high, broad = (from_db(rng.uniform(*span)) for span in _MIX_DB[state])
    shift = rng.uniform(0.97, 1.03)  # bone density and depth move the resonances

    def band(centre_hz: float, width_hz: float) -> Signal:
        noise = shaped_noise(
            rng,
            length,
            RATE_HZ,
            lambda hz: rig.response(hz) / np.sqrt(1 + np.square(np.square((hz - centre_hz * shift) / width_hz))),
        )
        return noise * np.exp(0.15 * wander(rng, length, RATE_HZ, 12))

    sound = low * band(rig.low_hz, rig.width_hz) + high * band(rig.high_hz, rig.width_hz) + broad * band(7000, 4000)
    roughness, changes_per_s = (0.4, 60) if state == "too_fast" else (0.15, 8)
    return level * unit_rms(sound * np.exp(roughness * wander(rng, length, RATE_HZ, changes_per_s)))


def _handpiece(rng: np.random.Generator, rig: Rig, length: int) -> Signal:
    """The blade's own tone, its subharmonic and the irrigation spray: all that an idle blade gives."""
    phase = 2 * np.pi * np.cumsum(rig.carrier_hz + 15 * wander(rng, length, RATE_HZ, 4)) / RATE_HZ
    tones = from_db(rng.uniform(-16, -6)) * np.sin(phase) + from_db(rng.uniform(-34, -20)) * np.sin(phase / 2)
    spray = shaped_noise(rng, length, RATE_HZ, lambda hz: rig.response(hz) * hz / (hz + 3000))
    sound: Signal = tones + from_db(rng.uniform(-28, -18)) * spray
    return sound


def _room(rng: np.random.Generator, length: int) -> Signal:
    """Ventilation, suction that comes and goes, voices, and a patient monitor's beep."""
    time_s = np.arange(length) / RATE_HZ
    ventilation = shaped_noise(rng, length, RATE_HZ, lambda hz: 1 / (1 + hz / 150))
    nozzle_hz = rng.uniform(1500, 4000)
    suction = shaped_noise(rng, length, RATE_HZ, lambda hz: 1 / (1 + ((hz - nozzle_hz) / 2000) ** 2))
    suction *= (3 * wander(rng, length, RATE_HZ, 0.7)).clip(0, 1) * np.exp(0.4 * wander(rng, length, RATE_HZ, 25))
    beep = np.sin(2 * np.pi * rng.uniform(500, 1000) * time_s) * (time_s % rng.uniform(0.7, 1.1) < 0.09)
    parts = ((ventilation, -24, -12), (suction, -26, -10), (_voice(rng, length), -22, -6), (beep, -30, -16))
    room: Signal = np.sum([from_db(rng.uniform(low_db, high_db)) * part for part, low_db, high_db in parts], axis=0)
    return room


def _voice(rng: np.random.Generator, length: int) -> Signal:
    pitch_hz = rng.uniform(100, 230) * np.exp(0.1 * wander(rng, length, RATE_HZ, 4))
    formants_hz = rng.uniform((400, 1100, 2300), (800, 1900, 3000))
    vowels = shaped_pulses(
        pitch_hz,
        RATE_HZ,
        lambda hz: np.sum([1 / (1 + ((hz - at) / 120) ** 2) / at for at in formants_hz], axis=0),
    )
    sibilants = 0.3 * shaped_noise(rng, length, RATE_HZ, lambda hz: 1 / (1 + np.square(np.square((hz - 6000) / 2500))))
    syllables = wander(rng, length, RATE_HZ, 8)
    talking = (4 * wander(rng, length, RATE_HZ, 0.5)).clip(0, 1)
    return talking * (vowels * syllables.clip(0, 1) + sibilants * (-syllables - 0.8).clip(0, 1))
