"""Tells an input that carries no signal."""

from hw.source import Samples

SILENCE_RMS = 10 ** (-90 / 20)  # about one step of 16-bit sound
_STUCK_OFFSET = 0.001


def silence_cause(samples: Samples) -> str:
    """The health cause for silent samples: a converter that is stuck off zero, or plain silence."""
    return "stuck" if abs(float(samples.mean())) > _STUCK_OFFSET else "silence"
