"""Hands each alarm's evidence to the service, once the input that follows the alarm has come too."""

from collections import deque
from typing import NamedTuple

from edge_app.config.monitor import MonitorConfig
from edge_app.core.events import Event, Evidence
from edge_app.core.monitor import Monitor
from edge_app.ipc.messages import EvidenceReport
from edge_app.ipc.sender import Reporter

# A rate limit, so that a flood of alarms does not wear out the SD card: so many at once, and then one in each period.
_BURST = 200
_PERIOD_S = 5.0


class _Awaited(NamedTuple):
    evidence_id: str
    alarm_at_s: float
    due_at_s: float  # in the input
    deadline_s: float  # on the monotonic clock, in case the input stops
    is_departure: bool


class EvidenceCapture:
    """Collects one monitor's evidence, within a rate limit."""

    def __init__(self, config: MonitorConfig, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        self._awaited: deque[_Awaited] = deque()
        self._booked_until_s = 0.0

    def may_keep(self, now_s: float) -> bool:
        """Whether the rate limit allows one more. If so, that one is counted."""
        booked_until_s = max(now_s, self._booked_until_s) + _PERIOD_S
        if booked_until_s - now_s > _BURST * _PERIOD_S:
            return False
        self._booked_until_s = booked_until_s
        return True

    def keep(self, alarm: Event, evidence_id: str, monitor: Monitor, now_s: float) -> None:
        after_s = monitor.application.evidence_after_s
        if alarm.evidence or not after_s:
            self._send(evidence_id, alarm.evidence or monitor.evidence(alarm.at_s), monitor)
        else:
            is_departure = "baseline" in alarm.details
            self._awaited.append(_Awaited(evidence_id, alarm.at_s, alarm.at_s + after_s, now_s + after_s, is_departure))

    def tick(self, monitor: Monitor, now_s: float) -> None:
        while self._awaited and (now_s >= self._awaited[0].deadline_s or monitor.at_s >= self._awaited[0].due_at_s):
            self._send_oldest(monitor)

    def finish(self, monitor: Monitor) -> None:
        """Send what there is, without waiting for more input."""
        while self._awaited:
            self._send_oldest(monitor)

    def _send_oldest(self, monitor: Monitor) -> None:
        oldest = self._awaited.popleft()
        self._send(oldest.evidence_id, monitor.evidence(oldest.alarm_at_s, oldest.is_departure), monitor)

    def _send(self, evidence_id: str, evidence: Evidence | None, monitor: Monitor) -> None:
        with_sound = monitor.application.keeps_sound if self._config.keep_sound is None else self._config.keep_sound
        if evidence:
            self._reporter.send(EvidenceReport(self._config.name, evidence_id, evidence, with_sound))
