"""Arrays in a temporary file, for data that is slow to compute and may not fit in memory."""

import os
import tempfile
import weakref
from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hw.errors import InputError

Floats = NDArray[np.float32]


class Spool:
    """A numbered store of arrays on disk. Each may have any number of rows of `width` values."""

    def __init__(self, width: int, folder: Path | None = None) -> None:
        self._file, path = tempfile.mkstemp(dir=folder)
        self._folder = Path(path).parent
        Path(path).unlink()
        weakref.finalize(self, os.close, self._file)
        self._width = width
        self._edges = array("q", [0])

    def add(self, values: Floats) -> int:
        """Store an array, and return the number by which to read it."""
        data = values.astype(np.float32).tobytes()
        unwritten = memoryview(data)
        try:
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]
        except OSError as error:
            raise InputError(f"{self._folder}: cannot hold a temporary file ({error.strerror}); make room") from error
        self._edges.append(self._edges[-1] + len(data))
        return len(self._edges) - 2

    def read(self, number: int) -> Floats:
        start = self._edges[number]
        end = self._edges[number + 1]
        return np.frombuffer(os.pread(self._file, end - start, start), np.float32).reshape(-1, self._width).copy()

    def stack(self, numbers: Iterable[int]) -> Floats:
        return np.array([self.read(number) for number in numbers], np.float32)
