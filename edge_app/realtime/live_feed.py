"""Passes a monitor's input and findings to the service, but only while someone looks or records."""

import math
from collections.abc import Sequence

from edge_app.core.monitor import Monitor
from edge_app.ipc.messages import Report, Reporter, StreamRequest
from hw.source import Block, Frame

_PERIOD_S = 0.1
_FRAME_PERIOD_S = 0.5  # a whole frame is large, and its neighbours are near copies


class LiveFeed:
    def __init__(self, name: str, reporter: Reporter) -> None:
        self._name, self._reporter = name, reporter
        self.request = StreamRequest(name)
        self._blocks: list[Block] = []
        self._sent_at_s = self._frame_at_s = -math.inf

    def take(self, blocks: Sequence[Block], now_s: float) -> None:
        if not self.request.input:
            return
        if not isinstance(blocks[-1], Frame):
            self._blocks += blocks
        elif now_s - self._frame_at_s >= _FRAME_PERIOD_S:
            self._blocks, self._frame_at_s = [blocks[-1]], now_s

    def tick(self, monitor: Monitor, now_s: float) -> None:
        if now_s - self._sent_at_s < _PERIOD_S:
            return
        self._sent_at_s = now_s
        if self._blocks:
            self._reporter.send(Report("blocks", self._name, self._blocks))
            self._blocks = []
        if self.request.view and (view := monitor.view()):
            self._reporter.send(Report("view", self._name, view))
