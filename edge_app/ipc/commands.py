"""The commands that every device takes, and how one is read from JSON. Applications add their own."""

from collections.abc import Mapping
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, cast

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import from_json
from typing_extensions import Self

from edge_app.config.loading import first_mistake
from edge_app.core.applications import plugins
from edge_app.core.baseline import learning
from edge_app.core.commands import Command, MonitorCommand
from edge_app.core.dial import ConfirmMs, Dial, Sensitivity
from edge_app.core.events import Payload
from edge_app.core.payloads import Id, Reply, ReplyFields, Verdict
from firmware.labels import LABEL_PATTERN, new_label_problem
from hw.errors import InputError

MAX_BYTES = 2048
MAX_RECORDING_S = 3600

Seconds = Annotated[StrictFloat, Field(gt=0)]
Offset = Annotated[StrictInt, Field(ge=0, le=1 << 40)]


def _checked_new_label(label: str) -> str:
    if problem := new_label_problem(label):
        raise ValueError(problem)
    return label


class Acknowledge(MonitorCommand):
    """Acknowledge the alarm, which silences the horn."""

    command: Literal["ack"] = "ack"


class Shelve(MonitorCommand):
    """Keep the horn off for a while."""

    command: Literal["shelve"] = "shelve"
    seconds: Seconds


class Unshelve(MonitorCommand):
    """End shelving early."""

    command: Literal["unshelve"] = "unshelve"


class Reset(MonitorCommand):
    """End the alarm, and have the monitor judge afresh."""

    command: Literal["reset"] = "reset"


class Suppress(MonitorCommand):
    """Hold new alarms back while something loud and harmless goes on."""

    command: Literal["suppress"] = "suppress"
    seconds: Seconds


class Resume(MonitorCommand):
    """End a suppression that a command began."""

    command: Literal["resume"] = "resume"


class EnterStandby(MonitorCommand):
    """Say that the machine is off."""

    command: Literal["standby"] = "standby"


class LeaveStandby(MonitorCommand):
    """Say that the machine is at work again."""

    command: Literal["running"] = "running"


class _DialChange(Command):
    sensitivity: Sensitivity | None = Field(default=None, description="1 is the calmest; 5 is the model's own rule.")
    confirm_ms: ConfirmMs | None = Field(default=None, description="How long a fault must last to raise an alarm.")
    reset: StrictBool = Field(default=False, description="Start from the settings of device.toml.")

    def applied_to(self, current: Dial, configured: Dial) -> Dial:
        start = configured if self.reset else current
        return start.changed(self.sensitivity, self.confirm_ms)


class Tune(_DialChange, MonitorCommand):
    """Set how readily a monitor alarms. With no change, it only asks for the settings."""

    command: Literal["tune"] = "tune"


class Preview(_DialChange):
    """Count the alarms that a `tune` with these fields would have given in the last day."""

    command: Literal["preview"] = "preview"


class Learn(MonitorCommand):
    """Listen to normal work for a while, and make that the baseline."""

    command: Literal["learn"] = "learn"
    seconds: StrictFloat = Field(default=learning.DEFAULT_S, ge=learning.MIN_S, le=learning.MAX_S)
    add: StrictBool = Field(default=False, description="Add to the baseline, and keep what it has.")
    despite_model: StrictBool = Field(default=False, description="Also learn what the model takes for a fault or rest.")


class CancelLearning(MonitorCommand):
    """End a learning, and keep the baseline as it was."""

    command: Literal["cancel_learning"] = "cancel_learning"


class BaselineCommand(Command):
    """A command about the stored baselines. Its reply describes them."""


class DescribeBaseline(BaselineCommand):
    """Describe each monitor's baseline, and its last learning."""

    command: Literal["baseline"] = "baseline"


class ConfirmBaseline(BaselineCommand):
    """Say that the machine was healthy while a provisional baseline was learnt. It then raises alarms."""

    command: Literal["confirm_baseline"] = "confirm_baseline"


class ExportBaseline(BaselineCommand):
    """Put one monitor's baseline among the evidence, from where it can be fetched."""

    command: Literal["export_baseline"] = "export_baseline"


class AddNormal(BaselineCommand):
    """Say "This is normal" of an `unusual` alarm, which adds its sound to the baseline."""

    command: Literal["normal"] = "normal"
    event: Id | None = Field(default=None, description="The alarm. By default an active one, or the latest `unusual`.")


class UndoNormal(BaselineCommand):
    """Take an addition out of the baseline again."""

    command: Literal["undo_normal"] = "undo_normal"
    event: Id | None = Field(default=None, description="The id of the addition. By default, the latest.")


class ListFiles(Command):
    """List the files of an alarm's evidence."""

    command: Literal["files"] = "files"
    evidence: Id = Field(description="The id in an alarm's field `evidence`.")


class ReadFile(Command):
    """Ask for one piece of a file of evidence."""

    command: Literal["evidence"] = "evidence"
    file: str = Field(pattern=r"^[0-9a-f]{32}(\.\w+)+$", description="A name from the reply to `files`.")
    offset: Offset = 0
    length: StrictInt | None = Field(default=None, gt=0, description="The most bytes to send.")

    @model_validator(mode="before")
    @classmethod
    def _names_a_file(cls, fields: Mapping[str, object]) -> Mapping[str, object]:
        if fields.get("file") is None:
            raise ValueError(
                "evidence comes in pieces: list it with the command `files`, then give a file and an offset"
            )
        return fields


class MarkAlarm(Command):
    """Say whether an alarm was right."""

    command: Literal["mark"] = "mark"
    verdict: Verdict
    event: Id | None = Field(default=None, description="The alarm. By default, the latest.")
    label: str | None = Field(default=None, pattern=LABEL_PATTERN, description="What it really was.")
    new_label: StrictBool = Field(
        default=False, description="The label is a class that the model lacks, of 64 characters at most."
    )

    @model_validator(mode="after")
    def _has_its_new_label(self) -> Self:
        if self.new_label:
            if self.label is None:
                raise ValueError("new_label is for a mark with a label")
            _checked_new_label(self.label)
        return self


class ListMarks(Command):
    """List the evidence that has a mark."""

    command: Literal["marks"] = "marks"
    offset: Offset | None = Field(default=None, description="With it, the list comes a page at a time.")


class StartRecording(Command):
    """Record training data from a monitor's sensor, where the site allows it."""

    command: Literal["record"] = "record"
    label: Annotated[str, AfterValidator(_checked_new_label)] = Field(pattern=LABEL_PATTERN)
    seconds: Seconds = Field(le=MAX_RECORDING_S)


BASELINE_COMMANDS = (
    "learn", "cancel_learning", "baseline", "confirm_baseline", "export_baseline", "normal", "undo_normal",
)  # fmt: skip
SHARED_COMMANDS: tuple[type[Command], ...] = (
    Acknowledge,
    Shelve,
    Unshelve,
    Reset,
    Suppress,
    Resume,
    EnterStandby,
    LeaveStandby,
    Tune,
    Preview,
    Learn,
    CancelLearning,
    DescribeBaseline,
    ConfirmBaseline,
    ExportBaseline,
    AddNormal,
    UndoNormal,
    ListFiles,
    ReadFile,
    MarkAlarm,
    ListMarks,
    StartRecording,
)


@cache
def command_types() -> dict[str, type[Command]]:
    """The shared commands and those of the installed applications, by name. Of two with one name the first counts."""
    own = [kind for plugin in plugins().values() for kind in plugin.commands]
    by_name: dict[str, type[Command]] = {}
    for kind in (*SHARED_COMMANDS, *own):
        by_name.setdefault(kind.command_name(), kind)
    return by_name


def command_clashes() -> list[str]:
    """A sentence for each application's command that cannot be reached."""
    return [
        f"The application '{application}' has a command '{kind.command_name()}', but that name is taken; rename it"
        for application, plugin in plugins().items()
        for kind in plugin.commands
        if command_types()[kind.command_name()] is not kind
    ]


@cache
def any_command() -> TypeAdapter[Command]:
    """Their union, told apart by the field `command`."""
    union = reduce(or_, command_types().values())
    tagged: Any = Annotated[union, Field(discriminator="command")]  # built at run time, so no checker can know it
    return TypeAdapter(tagged)


def _is_blank(name: str, key: str, value: object) -> bool:
    """Whether this is another command's field, left null or at its default. A PLC may have one record for them all."""
    if key in command_types()[name].model_fields:
        return False
    defaults = [kind.model_fields[key].default for kind in command_types().values() if key in kind.model_fields]
    return bool(defaults) and (value is None or value in defaults)


def parse_command(fields: Mapping[str, object]) -> Command:
    name = fields.get("command")
    if not isinstance(name, str) or name not in command_types():
        raise InputError(f"command: must be one of {', '.join(command_types())}")
    given = {key: value for key, value in fields.items() if not _is_blank(name, key, value)}
    try:
        return any_command().validate_python(given)
    except ValidationError as error:
        raise InputError(f"command: {first_mistake(error, command_types()[name], skipped_parts=1)}") from error


def parse_json(message: bytes) -> Payload:
    if len(message) > MAX_BYTES:
        raise InputError(f"a command has at most {MAX_BYTES} bytes")
    try:
        fields = from_json(message)
    except ValueError as error:
        raise InputError(f"the command is not JSON: {error}") from error
    if not isinstance(fields, dict):
        raise InputError("the command is not a JSON object")
    return fields


def acceptance(command_id: str | None, fields: ReplyFields) -> Reply:
    return cast(Reply, {"id": command_id, "ok": True, **fields})


def refusal(command_id: str | None, cause: str) -> Reply:
    return {"id": command_id, "ok": False, "error": cause}
