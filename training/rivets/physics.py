"""A model of a pulsed eddy-current probe over steel rivets in 8 mm of aluminium.

Each part of a rivet and of a crack adds a transient, which comes later and weaker the deeper the part lies, times
a footprint along the scan. Diffusion sets the times. The strengths are estimates that no real rivet has checked.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

NORMAL = "normal"
TYPES = ("foot_straight", "foot_cross", "axial", "radial", "transverse")
GRADES = {"mild": 1.0, "moderate": 1.6, "severe": 2.56}  # each one's usual crack size
LABELS = (NORMAL, *(f"{kind}_{grade}" for kind in TYPES for grade in GRADES))
PITCH_MM = 40.0
PULSE_MS = np.linspace(0, 10, 1001)
NOISE_V = 0.00064  # in each sample: 1.6 % of a rivet's peak, the median of real pulses
LIFT_OFF_MM = 0.5

_RIVET_V = 0.018
_PLATE_V = 0.25
_DIFFUSION_MS_PER_MM2 = 0.025  # permeability times conductivity of alloy 5052, at 20 MS/m
_DECAY_MS = 0.8  # of the currents in the whole stack
_RISE_MS = 0.06  # of the receiver
# The bare plate: share, decay in ms, and fading with lift-off per mm. Fine patterns of current go first in both.
_PLATE_MODES = ((0.55, 0.12, 0.9), (0.3, 0.35, 0.55), (0.15, 0.8, 0.3))
_COIL_MM = 3.2
_SHANK_MM = 2.6
_SIZE_SPREAD = 0.07  # of the logarithm, so that the tails of neighbouring grades overlap

Floats = NDArray[np.float64]


class Part(NamedTuple):
    """A piece of a rivet or of a crack, which adds one transient to the signal."""

    strength: float
    depth_mm: float
    place_mm: complex = 0j  # along the row, and across it
    normal: complex = 0j  # of an upright crack, which disturbs only the current that crosses it


@dataclass(frozen=True)
class Conditions:
    """The probe's and the material's variations, which differ from plate to plate."""

    lift_off_mm: float
    misalignment_mm: float
    noise_v: float
    gain: float
    conductivity: float
    drift: float  # of the gain, over a row

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Conditions":
        return cls(
            LIFT_OFF_MM + rng.uniform(-0.15, 0.15),
            rng.normal(0, 0.25),
            NOISE_V * 1.4 ** rng.uniform(-1, 1),
            rng.normal(1, 0.03),
            rng.normal(1, 0.02),
            rng.normal(0, 0.01),
        )


def rivet_parts(rng: np.random.Generator, label: str) -> list[Part]:
    """Head, shank and foot, and the cracks of this label."""
    steel = rng.normal(1, 0.04)
    parts = [
        Part(steel * rng.normal(1, 0.02), rng.normal(0.8, 0.05)),
        Part(steel * rng.normal(0.8, 0.015), 3.5),
        Part(steel * rng.normal(0.5, 0.015), 7.0),
    ]
    kind, _, grade = label.rpartition("_")
    if label == NORMAL:
        return parts
    size = GRADES[grade] * rng.lognormal(0, _SIZE_SPREAD)
    along = np.exp(1j * np.radians(rng.uniform(-15, 15))) * rng.choice([-1, 1])  # as in a machined specimen
    shift_mm = rng.normal(0, 0.1)

    def crack(direction: complex, strength: float, depth_mm: float, radius_mm: float = _SHANK_MM) -> Part:
        return Part(-strength * steel, depth_mm + shift_mm, radius_mm * direction, 1j * direction)

    if kind == "transverse":  # it breaks the path of the flux down the shank, from one side
        return [*parts, Part(-0.15 * size * steel, 4.2 + shift_mm, (_SHANK_MM - size) * along)]
    if kind == "axial":  # along one wall of the shank
        return [*parts, *(crack(along, 0.12 * size, 4.5 + size * reach) for reach in (-0.6, 0, 0.6))]
    if kind == "radial":  # outwards, below the head
        diagonal = along * np.exp(1j * np.pi / 4 * rng.choice([-1, 1]))
        return [*parts, *(crack(diagonal, 0.06 * size, 2.0, _SHANK_MM - size * reach) for reach in (0, 0.3, 0.6))]
    directions = (1j, -1j) if kind == "foot_straight" else (1j, -1j, 1, -1)
    return [*parts, *(crack(along * direction, 0.45 * size, 7.6 - 0.4 * size) for direction in directions)]


def transient(depth_mm: float, conductivity: float = 1.0) -> Floats:
    """The response of a small part, after the pulse has diffused down to it and back."""
    time_ms = np.maximum(PULSE_MS, 1e-6) / conductivity
    arrival = np.exp(-_DIFFUSION_MS_PER_MM2 * depth_mm**2 / time_ms) / np.sqrt(time_ms)
    return _RIVET_V * arrival * np.exp(-time_ms / _DECAY_MS) * -np.expm1(-PULSE_MS / _RISE_MS)


def footprint(part: Part, probe_mm: NDArray[np.complexfloating[Any, Any]], lift_off_mm: Floats) -> Floats:
    """The coil's currents circle its axis, in a ring that widens with depth."""
    radius_mm = np.hypot(_COIL_MM, 0.3 * (part.depth_mm + lift_off_mm))
    offset = (part.place_mm - probe_mm) / radius_mm
    crossing = 2 * (1j * offset * np.conj(part.normal)).real ** 2 if part.normal else 1.0
    fading = np.exp(-(lift_off_mm - LIFT_OFF_MM) * 1.6 / radius_mm)
    return part.strength * crossing * np.exp(-(np.abs(offset) ** 2) / 2) * fading


def scan_row(
    rng: np.random.Generator, labels: list[str], conditions: Conditions, step_mm: float = 0.4, hop_mm: float = 0.0
) -> NDArray[np.float32]:
    """A raw pulse for each position. `hop_mm` lifts the probe for a moment, somewhere along the row."""

    def wander(count: int, length_mm: float) -> Floats:
        smooth = gaussian_filter1d(rng.standard_normal(count), length_mm / step_mm, mode="wrap")
        return smooth * np.sqrt(2 * np.sqrt(np.pi) * length_mm / step_mm)

    length_mm = PITCH_MM * len(labels)
    speeds = rng.uniform(0.85, 1.15) * np.exp(0.1 * wander(int(2 * length_mm / step_mm), 15))
    along_mm = np.cumsum(step_mm * speeds) - rng.uniform(0, 4)
    along_mm = along_mm[along_mm < length_mm + rng.uniform(0, 4)]
    count = len(along_mm)
    lift_off_mm = conditions.lift_off_mm + 0.01 * wander(count, 15)
    lift_off_mm += hop_mm * np.exp(-(((along_mm - rng.uniform(0.1, 0.9) * length_mm) / 8) ** 2))
    footprints = [share * np.exp(-fading * (lift_off_mm - LIFT_OFF_MM)) for share, _, fading in _PLATE_MODES]
    rise = -np.expm1(-PULSE_MS / _RISE_MS)
    transients = [
        _PLATE_V * rise * np.exp(-PULSE_MS / (decay * conditions.conductivity)) for _, decay, _ in _PLATE_MODES
    ]
    for index, label in enumerate(labels):
        centre_mm = complex(PITCH_MM * (index + 0.5) + rng.normal(0, 0.5), rng.normal(conditions.misalignment_mm, 0.1))
        for part in rivet_parts(rng, label):
            footprints.append(footprint(part, along_mm - centre_mm, lift_off_mm))
            transients.append(transient(part.depth_mm, conditions.conductivity))
    gains = conditions.gain * (1 + conditions.drift * np.linspace(-0.5, 0.5, count))
    pulses = (np.array(footprints) * gains).T.astype(np.float32) @ np.array(transients, np.float32)
    pulses += conditions.noise_v * rng.standard_normal(pulses.shape, np.float32)
    pulses += rng.uniform(-0.05, 0.05) + 0.002 * wander(count, 30)[:, None]  # the amplifier's offset
    spikes = np.flatnonzero(rng.random(count) < 0.002)  # from the robot's drives
    pulses[spikes, rng.integers(10, 450, len(spikes))] += rng.normal(0, 0.05, len(spikes))
    return pulses
