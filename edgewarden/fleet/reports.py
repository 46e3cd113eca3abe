"""What devices say on their `update` topics, and what it means for a rollout."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from edge_app.service.updates.probation import AlarmStats
from firmware.signed import MAX_SEQUENCE

# Beyond three times as much as before, and beyond what chance or one real fault would add
_FACTOR, _SPARE_ALARMS, _SPARE_S = 3, 2, 10.0

Stage = Literal[
    "reverted", "noisy", "refused", "receiving", "testing", "waiting", "offered", "probation", "queued", "offline",
    "done",
]  # fmt: skip


class Standing(NamedTuple):
    stage: Stage
    detail: str = ""


class Reverted(BaseModel):
    model: str
    cause: str


class MonitorReport(BaseModel):
    application: str
    model: str
    stage: Literal["waiting", "probation", "running"]
    probation_left_s: float | None = None
    reverted: Reverted | None = None
    before: AlarmStats = AlarmStats()
    since: AlarmStats = AlarmStats()


class CommandReport(BaseModel):
    sequence: int
    stage: Literal["receiving", "testing", "refused", "done"]
    share: float = 0.0
    error: str = ""


class Report(BaseModel):
    sequence: int = Field(default=0, ge=0, lt=MAX_SEQUENCE)
    commands: list[CommandReport] = []
    keys: list[str] = []
    monitors: dict[str, MonitorReport] = {}

    def matching(self, pattern: str, application: str | None = None) -> list[MonitorReport]:
        named = (monitor for name, monitor in self.monitors.items() if fnmatchcase(name, pattern))
        return [monitor for monitor in named if application in (None, monitor.application)]

    def standing_of(self, sequence: int) -> Standing:
        """Of a command. That it is done does not yet say that it had its effect."""
        for command in self.commands:
            if command.sequence == sequence:
                return Standing(
                    command.stage, f"{command.share:.0%}" if command.stage == "receiving" else command.error
                )
        return Standing("done" if self.sequence >= sequence else "offered")


def model_standing(monitors: list[MonitorReport], model: str) -> Standing:
    """Of a device that has dealt with its command: the standing of its least advanced monitor."""
    for monitor in monitors:
        if monitor.reverted and monitor.reverted.model == model:
            return Standing("reverted", monitor.reverted.cause)
    if not monitors or any(monitor.model != model for monitor in monitors):
        return Standing("reverted", "it has another model now")
    if any(monitor.stage == "waiting" for monitor in monitors):
        return Standing("waiting", "for input, or for an alarm to end")
    if any(monitor.stage == "probation" for monitor in monitors):
        left_s = max(monitor.probation_left_s or 0 for monitor in monitors)
        return Standing("probation", f"{left_s:.0f} s of work to go")
    return Standing("done")


def complaint(monitors: Iterable[MonitorReport]) -> str:
    """How these monitors together do far worse than with their earlier models, if they do."""
    had, expected = AlarmStats(), AlarmStats()
    for monitor in monitors:
        before, since = monitor.before, monitor.since
        if not before.seconds:  # it has been restarted, and has nothing to compare with
            continue
        # One more than was seen, since a short quiet stretch does not show that alarms never came.
        expected.alarms += (before.alarms + 1) * since.seconds / before.seconds
        expected.alarmed_s += before.alarmed_s * since.seconds / before.seconds
        expected.unwell_s += before.unwell_s * since.seconds / before.seconds
        for name, value in since:
            setattr(had, name, getattr(had, name) + value)
    if had.alarms > _FACTOR * expected.alarms + _SPARE_ALARMS:
        return f"{had.alarms:.0f} alarms in {had.seconds:.0f} s, against about {expected.alarms:.1f} before"
    for state, had_s, expected_s in (
        ("in alarm", had.alarmed_s, expected.alarmed_s),
        ("in bad health", had.unwell_s, expected.unwell_s),
    ):
        if had_s > _FACTOR * expected_s + _SPARE_S:
            return f"{state} for {had_s:.0f} s of {had.seconds:.0f}, against about {expected_s:.0f} before"
    return ""
