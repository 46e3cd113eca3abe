"""A strict stand-in for RPi.GPIO that appends each level, with its monotonic time, to the file $PIN_LOG.

An input is high while a file named like it lies beside that one.
"""

import os
import time
from pathlib import Path

BCM = 11
OUT = 0
IN = 1
PUD_DOWN = 21
_log = os.open(os.environ["PIN_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_modes: list[int] = []
_outputs: set[int] = set()
_inputs: set[int] = set()


def setwarnings(_enabled: bool) -> None:
    pass


def setmode(mode: int) -> None:
    _modes.append(mode)


def setup(channel: int, direction: int, initial: int | None = None, pull_up_down: int | None = None) -> None:
    if _modes[-1:] != [BCM] or (direction, initial is None) not in ((OUT, False), (IN, True)):
        raise RuntimeError("expected Broadcom numbering, and a first level for outputs alone")
    if not 0 <= channel <= 27:
        raise ValueError("no such channel on the header")
    if initial is None:
        _inputs.add(channel)
    else:
        _outputs.add(channel)
        output(channel, initial)


def input(channel: int) -> int:
    if channel not in _inputs:
        raise RuntimeError("not an input")
    return int(Path(os.environ["PIN_LOG"]).with_name(f"GPIO{channel}").exists())


def output(channel: int, level: int) -> None:
    if channel not in _outputs or level not in (0, 1):
        raise RuntimeError("not an output, or not a level")
    os.write(_log, f"{time.monotonic()} GPIO{channel} {level}\n".encode())
