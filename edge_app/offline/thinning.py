"""Curves and stretches of time that take bounded memory, however long the recording."""

import math
from itertools import groupby
from typing import NamedTuple

_LINE_BREAK_S = 1.0  # without a point


class Point(NamedTuple):
    """A score on a curve."""

    at_s: float
    score: float
    run: int  # points of the same run are joined by a line


class ThinnedCurve:
    """Keeps every point until there are too many, and then the highest and the lowest of each slice of time.

    So a peak of a single decision is never lost, and keeps its exact time and height.
    """

    def __init__(self, most_points: int) -> None:
        self._most_points = most_points
        self._points: list[Point] = []
        self.slice_s = 0.0  # 0 while no point has been dropped
        self._run = 0
        self._end_s = 0.0

    def break_line(self) -> None:
        self._run += 1

    def extend(self, at_s: float, score: float) -> None:
        """Points must come in the order of their times."""
        if at_s - self._end_s > _LINE_BREAK_S:
            self.break_line()
        self._end_s = at_s
        self._points.append(Point(at_s, score, self._run))
        if len(self._points) > 2 * self._most_points:
            self._thin()

    def points(self) -> list[Point]:
        if self.slice_s or len(self._points) > self._most_points:
            self._thin()
        return self._points

    def _thin(self) -> None:
        # A power of two, so that each slice is made of whole earlier ones.
        least_slice_s = max(self._points[-1].at_s, 1.0) / (self._most_points / 2 - 1)
        self.slice_s = 2.0 ** math.ceil(math.log2(least_slice_s))
        kept = []
        for _, group in groupby(self._points, lambda point: point.at_s // self.slice_s):
            by_score = sorted(group, key=lambda point: point.score)
            kept += sorted({by_score[0], by_score[-1]})
        self._points = kept


class Stretches:
    """The times at which something held. If they become too many, near ones are joined, and none is dropped."""

    def __init__(self, most: int, joined_gap_s: float = 0.0) -> None:
        self._most = most
        self._joined_gap_s = joined_gap_s
        self.spans_s: list[tuple[float, float]] = []
        self.total_s = 0.0  # without the gaps that were joined

    def add(self, start_s: float, end_s: float) -> None:
        """Stretches must come in the order of their times."""
        self.total_s += end_s - start_s
        self._append(start_s, end_s)
        while len(self.spans_s) > self._most:
            self._joined_gap_s = max(0.1, 2 * self._joined_gap_s)
            earlier = self.spans_s
            self.spans_s = []
            for span_s in earlier:
                self._append(*span_s)

    def _append(self, start_s: float, end_s: float) -> None:
        if self.spans_s and start_s - self.spans_s[-1][1] <= self._joined_gap_s:
            start_s = self.spans_s.pop()[0]
        self.spans_s.append((start_s, end_s))
