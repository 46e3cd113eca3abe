"""What the plant may ask of a device over MQTT, and the reply that each request gets."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Literal

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator
from pydantic_core import from_json

from edge_app.config.device import DeviceConfig
from edge_app.config.loading import validate
from edge_app.core.events import Payload
from firmware.labels import LABEL_PATTERN, new_label_problem
from firmware.manifest import Record
from firmware.signed import KINDS, PLAIN_TEXT, SignedCommand
from hw.errors import InputError

MAX_BYTES = 2048
MAX_PER_SECOND = 20
MAX_RECORDING_S = 3600
_REMEMBERED_IDS = 1000


class Command(Record):
    command: Literal[
        "suppress",
        "resume",
        "start_row",
        "end_row",
        "ack",
        "shelve",
        "unshelve",
        "reset",
        "standby",
        "running",
        "files",
        "evidence",
        "mark",
        "marks",
        "record",
    ]
    id: str | None = Field(None, pattern=PLAIN_TEXT)
    monitor: str = Field("*", pattern=PLAIN_TEXT)
    seconds: StrictFloat | None = Field(None, gt=0)
    by: str = Field("an MQTT command", pattern=PLAIN_TEXT)
    plate: str | None = Field(None, pattern=PLAIN_TEXT, coerce_numbers_to_str=True)
    row: StrictInt | None = Field(None, ge=0, le=999_999)
    evidence: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    event: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    verdict: Literal["right", "wrong"] | None = None
    label: str | None = Field(None, pattern=LABEL_PATTERN)
    new_label: StrictBool = False
    file: str | None = Field(None, pattern=r"^[0-9a-f]{32}(\.\w+)+$")
    offset: StrictInt = Field(0, ge=0, le=1 << 40)
    length: StrictInt | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _has_its_own_fields(self) -> "Command":
        if (self.seconds is None) == (self.command in ("suppress", "shelve", "record")):
            raise ValueError("suppress, shelve and record need seconds, and no other command takes them")
        if self.command != "start_row" and (self.plate, self.row) != (None, None):
            raise ValueError("only start_row takes a plate and a row")
        if self.command == "evidence" and self.file is None:
            raise ValueError(
                "evidence comes in pieces: list it with the command `files`, then give a file and an offset"
            )
        if (self.evidence is None) == (self.command == "files"):
            raise ValueError("files needs the id in an alarm's field `evidence`, and no other command takes it")
        if self.command != "evidence" and (self.file or self.length or (self.offset and self.command != "marks")):
            raise ValueError("only evidence takes a file and a length, and only evidence and marks an offset")
        if self.new_label and not (self.command == "mark" and self.label):
            raise ValueError("new_label is for a mark with a label")
        is_new_class = self.new_label or self.command == "record"
        if is_new_class and self.label and (problem := new_label_problem(self.label)):
            raise ValueError(problem)
        if (self.verdict is None) == (self.command == "mark") or (self.event and self.command != "mark"):
            raise ValueError("mark needs a verdict, and no other command takes that or an event")
        if self.command != "mark" and (self.label is None) == (self.command == "record"):
            raise ValueError("record needs a label, and only mark takes one too")
        if self.command == "record" and (self.seconds or 0) > MAX_RECORDING_S:
            raise ValueError(f"a recording lasts {MAX_RECORDING_S} seconds at most")
        return self


class CommandIntake:
    """Passes on only what is well formed, fresh and new."""

    def __init__(
        self,
        config: DeviceConfig,
        carry_out: Callable[[Command], None],
        take_signed: Callable[[SignedCommand, str, bool], None],
        clock_s: Callable[[], float],
    ) -> None:
        self._config, self._carry_out, self._take_signed, self._clock_s = config, carry_out, take_signed, clock_s
        self._seen_ids: OrderedDict[str, None] = OrderedDict()
        self._second, self._count = 0, 0

    def receive(self, message: bytes, is_retained: bool, topic: str = "") -> Payload | None:
        """The reply, if it is a refusal. A flood gets one a second."""
        is_piece = _asks_for_piece(message)  # the link sets their pace, and they must not crowd out an `ack`
        if not is_piece:
            second = int(self._clock_s())
            self._second, self._count = second, self._count + 1 if second == self._second else 1
            if self._count > MAX_PER_SECOND:
                is_first = self._count == MAX_PER_SECOND + 1
                return refusal(None, f"more than {MAX_PER_SECOND} commands a second are ignored") if is_first else None
        fields: object = None
        try:
            fields = parsed(message)
            if fields.get("command") in KINDS:
                self._take_signed(validate(SignedCommand, fields, "command"), topic, is_retained)
            else:
                self._accept(validate(Command, fields, "command"), is_retained)
        except InputError as error:
            given_id = fields.get("id") if isinstance(fields, dict) else None
            return refusal(given_id[:64] if isinstance(given_id, str) else None, str(error))
        return None

    def _accept(self, command: Command, is_retained: bool) -> None:
        if is_retained:  # it would be obeyed again at every reconnect, for ever
            raise InputError("a retained command is ignored; clear it, and send commands without the retain flag")
        self._config.match_monitors(command.monitor)
        if command.id is not None and command.command != "evidence":
            if command.id in self._seen_ids:
                raise InputError("this id has been carried out already")
            self._seen_ids[command.id] = None
            if len(self._seen_ids) > _REMEMBERED_IDS:
                self._seen_ids.popitem(last=False)
        self._carry_out(command)


def _asks_for_piece(message: bytes) -> bool:
    try:
        fields = parsed(message)
    except InputError:
        return False
    return fields.get("command") == "evidence" and "file" in fields


def refusal(command_id: str | None, cause: str) -> Payload:
    return {"id": command_id, "ok": False, "error": cause}


def parsed(message: bytes) -> Payload:
    if len(message) > MAX_BYTES:
        raise InputError(f"a command has at most {MAX_BYTES} bytes")
    try:
        fields = from_json(message)
    except ValueError as error:
        raise InputError(f"the command is not JSON: {error}") from error
    if not isinstance(fields, dict):
        raise InputError("the command is not a JSON object")
    return fields
