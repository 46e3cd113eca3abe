"""Passes a monitor's input and findings to the service, but only while someone looks or records."""

import math
from collections.abc import Sequence

from edge_app.core.monitor import Monitor
from edge_app.ipc.messages import BlocksReport, StreamRequest, ViewReport
from edge_app.ipc.sender import Reporter
from hw.source import Block, Frame

_PERIOD_S = 0.1
_FRAME_PERIOD_S = 0.5  # a whole frame is large, and its neighbours are near copies


class LiveFeed:
    """The real-time end of one monitor's live feed. It sends what `request` asks for, ten times a second."""

    def __init__(self, name: str, reporter: Reporter) -> None:
        self.request = StreamRequest(name)
        self._name = name
        self._reporter = reporter
        self._blocks: list[Block] = []
        self._sent_at_s = -math.inf
        self._frame_at_s = -math.inf

    def take(self, blocks: Sequence[Block], now_s: float) -> None:
        if not self.request.input:
            return
        if not isinstance(blocks[-1], Frame):
            self._blocks += blocks
        elif now_s - self._frame_at_s >= _FRAME_PERIOD_S:
            self._blocks = [blocks[-1]]
            self._frame_at_s = now_s

    def tick(self, monitor: Monitor, now_s: float) -> None:
        if now_s - self._sent_at_s < _PERIOD_S:
            return
        self._sent_at_s = now_s
        if self._blocks:
            self._reporter.send(BlocksReport(self._name, self._blocks))
            self._blocks = []
        view = monitor.view() if self.request.view else None
        if view:
            self._reporter.send(ViewReport(self._name, *view))
