"""What a monitor tells the world."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Payload = dict[str, Any]
Kind = Literal[
    "alarm", "flicker", "clear", "ack", "shelve", "unshelve", "reset", "health", "result", "plate",
    "update", "suppress", "resume", "standby", "running", "loss", "mark", "record", "recorded",
]  # fmt: skip


class Evidence(Protocol):
    """The input behind an alarm. It is turned into files away from the real-time loop."""

    def files(self, with_sound: bool) -> dict[str, bytes]:
        """By suffix."""


class View(Protocol):
    """The newest input, for the console. It is rendered away from the real-time loop."""

    def render(self) -> Payload:
        """Its `kind` chooses how the page draws it."""


@dataclass(frozen=True)
class Event:
    kind: Kind
    at_s: float
    message: str
    label: str | None = None
    confidence: float | None = None
    status: str | None = None
    cause: str | None = None
    details: Payload = field(default_factory=dict)  # the fields of this kind or this application
    evidence: Evidence | None = None
    id: str | None = None  # without one, it gets one when it is stamped
    alarm_id: str | None = None  # the id of the event that announced the onset

    def stamp(self, device: str, monitor: str, model: str, when: Payload) -> Payload:
        """The JSON object that goes out. Stamp once, so that a resend keeps its id."""
        fields = {
            key: value for key, value in vars(self).items() if value is not None and key not in ("details", "evidence")
        }
        origin = {**when, "device": device, "monitor": monitor, "model": model}
        return {"id": uuid.uuid4().hex, **fields, **self.details, "at_s": round(self.at_s, 6), **origin}
