"""Simulated sound at sensors on a boiler's casing. No recording stands behind it: every figure is our own guess.

A leak is a jet, whose sound peaks higher the greater the pressure behind it. Water that flashes to steam sputters,
and cooler water crackles. A soot blower is a far larger jet on a turning lance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hw.source import Samples
from training.alarm_scoring import Span
from training.sound.noise import NoiseStyle, synthetic_noise
from training.sound.synthesis import Signal, filtered, from_db, shaped_noise, wander

RATE_HZ = 16_000
SOOT_BLOWING = "soot_blowing"
FAINTEST_LEAK_DB = -11
_LEAK_DB = (FAINTEST_LEAK_DB, 5)  # at the nearest sensor, against the whole background at middle load
_BLOWER_DB = (8, 22)
_LEAK_FADE_S = 0.03
_BLOWER_FADE_S = 0.5
_LOSS_DB_PER_KHZ = 0.1  # for each dB of distance: the gas and the tubes take the high notes first
_DISTURBED_EVERY_S = 12.0


class _Jet(NamedTuple):
    peak_hz: tuple[float, float]
    roughness: tuple[float, float]  # the spread of its log amplitude
    changes_per_s: float


_JETS = {
    "economizer": _Jet((1800, 3400), (0.55, 0.9), 300),
    "reheater": _Jet((1400, 2400), (0.02, 0.1), 3),
    "superheater": _Jet((4200, 6500), (0.02, 0.1), 3),
    "water_wall": _Jet((2400, 4200), (0.25, 0.5), 18),
    SOOT_BLOWING: _Jet((450, 1100), (0.05, 0.2), 8),
}
BANKS = tuple(name for name in _JETS if name != SOOT_BLOWING)


@dataclass(frozen=True)
class Sensor:
    """A microphone at the end of a waveguide, which rings, and clogs with ash."""

    gain_db: float
    response_db: Signal  # at even steps up to half the rate
    ringing_hz: float
    ringing_db: float
    hiss_db: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sensor":
        return cls(
            gain_db=rng.uniform(-44, -30),
            response_db=rng.normal(0, 1.5, 12) + np.linspace(0, rng.uniform(-8, 2), 12),
            ringing_hz=rng.uniform(170, 420),
            ringing_db=rng.uniform(0.5, 3),
            hiss_db=rng.uniform(-42, -32),
        )

    def response(self, hz: Signal) -> Signal:
        smooth_db = np.interp(hz, np.linspace(0, RATE_HZ / 2, len(self.response_db)), self.response_db)
        return 10 ** ((smooth_db + self.ringing_db * np.cos(2 * np.pi * hz / self.ringing_hz)) / 20)

    def pick_up(self, sound: Signal, rng: np.random.Generator) -> Signal:
        picked_up = filtered(sound, RATE_HZ, self.response)
        return (picked_up + from_db(self.hiss_db) * rng.standard_normal(len(sound))) * from_db(self.gain_db)


def record(
    rng: np.random.Generator,
    spans: Sequence[Span],
    distances_db: Sequence[float] = (0,),
    growth_db: float = 0.0,
    leaks_db: Sequence[float] = (),
) -> Samples:
    """A channel for each new sensor. A span that names a bank or soot blowing has that jet, and others have none.

    `distances_db` is how much weaker a leak is at each sensor than at the nearest possible one. Each leak grows
    steadily by `growth_db` from its start to its end. `leaks_db` gives the first leaks' levels, which are
    otherwise random.
    """
    length = round(spans[-1].end_s * RATE_HZ)
    load = (rng.uniform(0.4, 1) + 0.12 * wander(rng, length, RATE_HZ, 0.06)).clip(0.3, 1.05)
    channels = [_background(rng, load) for _ in distances_db]
    levels_db = iter(leaks_db)
    for span in (span for span in spans if span.label in _JETS):
        start = round(span.start_s * RATE_HZ)
        end = round(span.end_s * RATE_HZ)
        jet = _jet(rng, span.label, end - start, next(levels_db, None) if span.label in BANKS else None)
        growth = 10 ** (np.linspace(0, growth_db if span.label in BANKS else 0, end - start) / 20)
        for channel, distance_db in zip(channels, distances_db, strict=True):
            if span.label == SOOT_BLOWING:
                distance_db = rng.uniform(0, 6)
            channel[start:end] += growth * jet(distance_db)
    picked_up = [Sensor.random(rng).pick_up(channel, rng) for channel in channels]
    return np.stack(picked_up, axis=1).clip(-1, 1).astype(np.float32)


def _background(rng: np.random.Generator, load: Signal) -> Signal:
    """The flames' roar, the flue gas between the tubes, a fan and the mains, all but the last growing with load."""
    length = len(load)
    knee_hz = rng.uniform(100, 300)
    gas_hz = rng.uniform(500, 1400)
    slope = rng.uniform(1, 1.5)
    roar = shaped_noise(rng, length, RATE_HZ, lambda hz: hz / (hz + 30) / (1 + (hz / knee_hz) ** slope))
    roar *= np.exp(rng.uniform(0.05, 0.2) * wander(rng, length, RATE_HZ, 6))
    gas = from_db(rng.uniform(-18, -8)) * shaped_noise(rng, length, RATE_HZ, lambda hz: 1 / (1 + (hz / gas_hz) ** 1.5))
    blade_turns = np.cumsum(rng.uniform(150, 420) * (0.5 + 0.5 * load)) / RATE_HZ
    fan = sum(from_db(rng.uniform(-30, -12)) / order * np.sin(2 * np.pi * order * blade_turns) for order in (1, 2, 3))
    mains = from_db(rng.uniform(-36, -18)) * np.sin(2 * np.pi * rng.choice([100, 120]) * np.arange(length) / RATE_HZ)
    sound = load / 0.7 * (roar + fan) + (load / 0.7) ** 2 * gas + mains
    # Falling slag, rappers, valves and voices.
    disturbances = synthetic_noise(rng, RATE_HZ, 5, NoiseStyle(steady=False))
    for start in rng.integers(length, size=rng.poisson(length / RATE_HZ / _DISTURBED_EVERY_S)):
        disturbance = disturbances[rng.integers(len(disturbances))][: length - start]
        sound[start : start + len(disturbance)] += from_db(rng.uniform(-14, 3)) * disturbance
    return sound


def _jet(rng: np.random.Generator, kind: str, length: int, level_db: float | None) -> Callable[[float], Signal]:
    """The jet's sound by its distance in dB. Echoes leave the sensors its envelope in common, and no more."""
    given = _JETS[kind]
    is_blower = kind == SOOT_BLOWING
    peak_hz = rng.uniform(*given.peak_hz)
    rise = rng.uniform(1.2, 2)
    fall = rng.uniform(0.9, 1.5)
    time_s = np.arange(length) / RATE_HZ
    envelope = np.exp(rng.uniform(*given.roughness) * wander(rng, length, RATE_HZ, given.changes_per_s))
    if is_blower:
        envelope *= np.exp(rng.uniform(0.2, 0.6) * np.sin(2 * np.pi * (time_s / rng.uniform(2, 5) + rng.random())))
    if level_db is None:
        level_db = rng.uniform(*(_BLOWER_DB if is_blower else _LEAK_DB))
    envelope *= from_db(level_db) / np.sqrt(np.mean(envelope**2))
    envelope *= (np.minimum(time_s, time_s[::-1]) / (_BLOWER_FADE_S if is_blower else _LEAK_FADE_S)).clip(0, 1)
    # A choked jet of dry steam often screeches.
    screech = rng.uniform(0, 4)
    if kind != "superheater" or rng.random() >= 0.5:
        screech = 0.0

    def at(distance_db: float) -> Signal:
        def amplitude(hz: Signal) -> Signal:
            jet = (hz / peak_hz) ** rise / (1 + (hz / peak_hz) ** (rise + fall))
            loss_db = _LOSS_DB_PER_KHZ * distance_db * hz / 1000
            return jet * (1 + screech / (1 + ((hz - 0.7 * peak_hz) / 40) ** 2)) * 10 ** (-loss_db / 20)

        return from_db(-distance_db) * envelope * shaped_noise(rng, length, RATE_HZ, amplitude)

    return at
