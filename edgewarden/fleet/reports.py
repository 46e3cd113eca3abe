"""What devices say on their `update` topics, and what it means for a rollout."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from edge_app.service.updates.probation import AlarmStats
from firmware.signed import MAX_SEQUENCE

Stage = Literal[
    "reverted", "noisy", "refused", "receiving", "testing", "waiting", "offered", "probation", "queued", "offline",
    "done",
]  # fmt: skip


class Progress(NamedTuple):
    """How far one device has got with a change."""

    stage: Stage
    detail: str = ""


class Reverted(BaseModel):
    """A model that a monitor has given up."""

    model: str
    cause: str


class MonitorReport(BaseModel):
    """One monitor's model, and how much it has alarmed before and since it took over."""

    application: str
    model: str
    stage: Literal["waiting", "probation", "running"]
    probation_left_s: float | None = None
    reverted: Reverted | None = None
    before: AlarmStats = AlarmStats()
    since: AlarmStats = AlarmStats()


class CommandReport(BaseModel):
    """What has become of one signed command."""

    sequence: int
    stage: Literal["receiving", "testing", "refused", "done"]
    share: float = 0.0
    error: str = ""


class Report(BaseModel):
    """A device's `update` message. It is checked, since anyone with a login can publish one."""

    sequence: int = Field(default=0, ge=0, lt=MAX_SEQUENCE)
    commands: list[CommandReport] = []
    keys: list[str] = []
    monitors: dict[str, MonitorReport] = {}

    def matching(self, pattern: str, application: str | None = None) -> list[MonitorReport]:
        named = (monitor for name, monitor in self.monitors.items() if fnmatchcase(name, pattern))
        return [monitor for monitor in named if application in (None, monitor.application)]

    def progress_of(self, sequence: int) -> Progress:
        """Of a command. That it is done does not yet say that it had its effect."""
        for command in self.commands:
            if command.sequence == sequence:
                detail = f"{command.share:.0%}" if command.stage == "receiving" else command.error
                return Progress(command.stage, detail)
        return Progress("done" if self.sequence >= sequence else "offered")


def model_progress(monitors: list[MonitorReport], model: str) -> Progress:
    """Of a device that has dealt with its command: the progress of its least advanced monitor."""
    for monitor in monitors:
        if monitor.reverted and monitor.reverted.model == model:
            return Progress("reverted", monitor.reverted.cause)
    if not monitors or any(monitor.model != model for monitor in monitors):
        return Progress("reverted", "it has another model now")
    if any(monitor.stage == "waiting" for monitor in monitors):
        return Progress("waiting", "for input, or for an alarm to end")
    if any(monitor.stage == "probation" for monitor in monitors):
        left_s = max(monitor.probation_left_s or 0 for monitor in monitors)
        return Progress("probation", f"{left_s:.0f} s of work to go")
    return Progress("done")
