"""A strict stand-in for RPi.GPIO that appends each level, with its monotonic time, to the file $PIN_LOG."""

import os
import time

BCM, OUT = 11, 0
_log = os.open(os.environ["PIN_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_modes: list[int] = []
_outputs: set[int] = set()


def setwarnings(_enabled: bool) -> None:
    pass


def setmode(mode: int) -> None:
    _modes.append(mode)


def setup(channel: int, direction: int, initial: int) -> None:
    if _modes[-1:] != [BCM] or direction != OUT:
        raise RuntimeError("expected outputs in Broadcom numbering")
    if not 0 <= channel <= 27:
        raise ValueError("no such channel on the header")
    _outputs.add(channel)
    output(channel, initial)


def output(channel: int, level: int) -> None:
    if channel not in _outputs or level not in (0, 1):
        raise RuntimeError("not an output, or not a level")
    os.write(_log, f"{time.monotonic()} GPIO{channel} {level}\n".encode())
