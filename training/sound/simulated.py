"""Writes a simulator's recordings as a set."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from training.folders import mark_simulated


def write_split(
    folder: Path, stem: str, count: int, write: Callable[[Path, np.random.Generator], None], rng: np.random.Generator
) -> None:
    """Write `count` recordings in parallel. Each has its own generator, so threads do not change the result."""
    folder.mkdir()
    for marked in (folder, folder.parent):
        mark_simulated(marked)
    paths = [folder / f"{stem}{number:0{len(str(count))}}.wav" for number in range(1, count + 1)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, paths, rng.spawn(count)))
