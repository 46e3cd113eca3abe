"""Hands each alarm's evidence to the service, once what follows the alarm has been heard too."""

from collections import deque
from typing import NamedTuple

from edge_app.config.device import MonitorConfig
from edge_app.core.events import Event, Evidence
from edge_app.core.monitor import Monitor
from edge_app.ipc.messages import Report, Reporter

_AFTER_S = 1.5
# A conveyor full of lumps must not wear out the SD card.
_BURST = 200
_PERIOD_S = 5.0


class _Awaited(NamedTuple):
    event_id: str
    at_s: float
    due_s: float  # on the monotonic clock, in case the input stops


class EvidenceCapture:
    def __init__(self, config: MonitorConfig, reporter: Reporter) -> None:
        self._config, self._reporter = config, reporter
        self._awaited: deque[_Awaited] = deque()
        self._paid_until_s = 0.0

    def may_keep(self, now_s: float) -> bool:
        paid_until_s = max(now_s, self._paid_until_s) + _PERIOD_S
        if allowed := paid_until_s - now_s <= _BURST * _PERIOD_S:
            self._paid_until_s = paid_until_s
        return allowed

    def keep(self, alarm: Event, event_id: str, monitor: Monitor, now_s: float) -> None:
        if alarm.evidence or monitor.application.works_in_rows:
            self._send(event_id, alarm.evidence or monitor.evidence(alarm.at_s), monitor)
        else:
            self._awaited.append(_Awaited(event_id, alarm.at_s, now_s + _AFTER_S))

    def tick(self, monitor: Monitor, now_s: float) -> None:
        while self._awaited and (now_s >= self._awaited[0].due_s or monitor.at_s >= self._awaited[0].at_s + _AFTER_S):
            self._send_oldest(monitor)

    def finish(self, monitor: Monitor) -> None:
        while self._awaited:
            self._send_oldest(monitor)

    def _send_oldest(self, monitor: Monitor) -> None:
        event_id, at_s, _ = self._awaited.popleft()
        self._send(event_id, monitor.evidence(at_s), monitor)

    def _send(self, event_id: str, evidence: Evidence | None, monitor: Monitor) -> None:
        with_sound = monitor.application.keeps_sound if self._config.keep_sound is None else self._config.keep_sound
        if evidence:
            self._reporter.send(Report("evidence", self._config.name, (event_id, evidence, with_sound)))
