"""Kills a process, or fills its disk, at a chosen call to the file system."""

import os
import subprocess
from pathlib import Path

from tests.support.fake_board import STANDINS


def build_shim(folder: Path) -> Path:
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "interrupt.so", STANDINS / "interrupt.c"], check=True)
    return folder / "interrupt.so"


def interrupting(shim: Path, log: Path, at: int, way: str) -> dict[str, str]:
    """An environment. With `at` 0, the calls are only logged."""
    return os.environ | {
        "LD_PRELOAD": str(shim),
        "INTERRUPT_LOG": str(log),
        "INTERRUPT_AT": str(at),
        "INTERRUPT_WITH": way,
    }
