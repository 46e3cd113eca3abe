"""What a monitor reports: events, with the evidence and live views that go with them."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal, NewType, Protocol, cast

from edge_app.core.payloads import EventPayload, HealthStatus, JsonObject, Priority, Timestamp

Payload = dict[str, Any]  # JSON whose shape has not been checked
Kind = Literal[
    "alarm", "flicker", "clear", "ack", "shelve", "unshelve", "reset", "health", "result",
    "update", "suppress", "resume", "standby", "running", "loss", "mark", "record", "recorded", "tune",
    "worse", "drift", "baseline",
]  # fmt: skip
OwnKind = NewType("OwnKind", str)  # one that an application adds
_UNPUBLISHED = ("details", "evidence", "advice")


class Evidence(Protocol):
    """The input behind an alarm. The service process turns it into files."""

    def files(self, with_sound: bool) -> dict[str, bytes]:
        """Each file's content, by its suffix."""


class View(Protocol):
    """The newest input, for the console. The service process renders it."""

    def render(self) -> JsonObject:
        """What the application's view.js is given, together with its judge's view."""


@dataclass(frozen=True)
class Event:
    """Something that has happened at a position in a monitor's input."""

    kind: Kind | OwnKind
    at_s: float
    message: str
    label: str | None = None
    confidence: float | None = None
    status: HealthStatus | None = None
    cause: str | None = None
    details: JsonObject = field(default_factory=dict)  # the fields of this kind or this application
    evidence: Evidence | None = None
    id: str | None = None  # without one, it gets one when it is stamped
    alarm_id: str | None = None  # the id of the event that announced the onset
    priority: Priority | None = None  # an alarm without one is a named fault, and gets its monitor's
    advice: str | None = None  # the end of an alarm's message, which a site may replace; None if that is all of it

    def stamp(
        self, device: str, monitor: str, model: str, when: Timestamp, location: str | None = None
    ) -> EventPayload:
        """The JSON object that goes out. Stamp once, so that a resend keeps its id."""
        fields = {key: value for key, value in vars(self).items() if value is not None and key not in _UNPUBLISHED}
        if location:
            fields["location"] = location
        origin = {**when, "device": device, "monitor": monitor, "model": model}
        payload = {"id": uuid.uuid4().hex, **fields, **self.details, "at_s": round(self.at_s, 6), **origin}
        return cast(EventPayload, payload)
