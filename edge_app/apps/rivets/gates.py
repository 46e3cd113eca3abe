"""From a row's readings to its gate curves."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from firmware.manifest import Record
from hw.scan_block import GATES, Reading
from hw.source import Samples

Curves = NDArray[np.float32]  # (positions, GATES)

MAX_READINGS = 50_000
_MIN_READINGS = 16
_REST_SHARE = 0.02  # of a pulse: its end, where the sensor shows only its offset
_GAP_STEPS = 2.5  # two readings lost; a timestamp's jitter or a change of speed stays below it


class UnfitRowError(Exception):
    """A row that has to be scanned again."""

    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Gating(Record):
    """Gates that widen in step with their delay, as a transient slows."""

    pulse_ms: float = Field(
        default=10.0, gt=0, description="For raw pulses: the time from the first sample to the last."
    )
    first_gate_us: float = Field(default=152.57, gt=0, description="For raw pulses: when the first gate opens.")
    last_gate_us: float = Field(default=4500.0, gt=0, description="For raw pulses: when the last gate closes.")

    @model_validator(mode="after")
    def _fits_the_pulse(self) -> "Gating":
        if not self.first_gate_us < self.last_gate_us <= 1000 * self.pulse_ms:
            raise ValueError("first_gate_us must be below last_gate_us, and that within pulse_ms")
        return self

    @property
    def edges_s(self) -> NDArray[np.float64]:
        return np.geomspace(self.first_gate_us, self.last_gate_us, GATES + 1) / 1e6

    def gate(self, pulses: Samples) -> Curves:
        """Each gate's mean above the sensor's offset. What has been gated already passes as it is."""
        if pulses.shape[-1] in (0, GATES):
            return pulses
        return pulses @ _weights(self, pulses.shape[-1])


@lru_cache(maxsize=4)
def _weights(gating: Gating, samples: int) -> NDArray[np.float32]:
    edges = gating.edges_s / (gating.pulse_ms / 1000) * (samples - 1)
    # How much of each sample's own interval lies before each edge
    weights = np.diff((edges - np.arange(samples)[:, None] + 0.5).clip(0, 1))
    weights /= weights.sum(axis=0)
    resting = max(1, round(_REST_SHARE * samples))
    weights[-resting:] -= 1 / resting
    return weights.astype(np.float32)


class RowBuffer:
    """Gates readings as they come, so that little is left to do when the row ends."""

    def __init__(self, gating: Gating) -> None:
        self._gating = gating
        self._gates: list[Samples] = []
        self._ticks: list[float] = []
        self._widths: list[int] = []

    def __len__(self) -> int:
        return len(self._gates)

    def extend(self, readings: Sequence[Reading]) -> None:
        if readings:
            pulses, ticks = zip(*readings, strict=True)
            widths = list(map(len, pulses))
            if set(widths) == {GATES}:
                self._gates += pulses
            else:
                self._gates += map(self._gating.gate, pulses)
            self._ticks += ticks
            self._widths += widths

    @property
    def has_ticks(self) -> bool:
        return bool(self._ticks) and bool(np.isfinite(self._ticks[-1]))

    def as_read(self, at_most: int = MAX_READINGS + 1) -> Curves:
        """The gates so far, with NaN for each damaged reading, and thinned evenly if there are too many."""
        damaged = np.full(GATES, np.nan, np.float32)
        stride = 1 + len(self._gates) // (at_most + 1)
        thinned = self._gates[::stride]
        return np.array([gates if len(gates) else damaged for gates in thinned]).reshape(-1, GATES)

    def curves(self) -> Curves:
        """Raises UnfitRowError if readings are missing. The first and last lines may be cut short or be text."""
        widths = np.array(self._widths, int)
        ticks = np.array(self._ticks)
        if np.count_nonzero(widths) < _MIN_READINGS:
            cause = "its lines cannot be read; check the baud rate" if 0 in widths else "next to no readings came"
            raise UnfitRowError("no_data", cause)
        has_tick = np.isfinite(ticks)
        usual_width = np.bincount(widths[widths > 0]).argmax()
        is_whole = widths == usual_width
        most_have_ticks = has_tick[is_whole].mean() > 0.5
        is_whole &= has_tick == most_have_ticks
        whole = np.flatnonzero(is_whole)
        first = whole[0]
        end = whole[-1] + 1
        if len(whole) < max(end - first, _MIN_READINGS):
            raise UnfitRowError("gap", f"reading {first + is_whole[first:].argmin() + 1} is damaged")
        steps = np.abs(np.diff(ticks[first:end]))
        if (steps > 0).any() and steps.max() > _GAP_STEPS * np.median(steps[steps > 0]):
            raise UnfitRowError("gap", f"data is missing after reading {first + steps.argmax() + 1}")
        return np.concatenate(self._gates[first:end]).reshape(-1, GATES)
