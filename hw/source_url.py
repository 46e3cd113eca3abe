"""A monitor's `source`, such as alsa:hw:0, v4l2:/dev/video0 or file:shift.wav."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class SourceUrl:
    """Where a monitor's input comes from. As text it has no login, since messages reach logs and the broker."""

    kind: str  # before the first colon
    place: str  # after it

    @classmethod
    def parse(cls, text: str) -> "SourceUrl":
        kind, _, place = text.partition(":")
        if not place:
            raise ValueError(f"{text!r} does not say what it is; write, for example, v4l2:PATH, alsa:NAME or file:PATH")
        return cls(kind, place)

    @property
    def file(self) -> Path | None:
        """The recording that it plays, or None for a live sensor."""
        return Path(self.place) if self.kind == "file" else None

    @property
    def with_login(self) -> str:
        return f"{self.kind}:{self.place}"

    def __str__(self) -> str:
        address, _, query = self.with_login.partition("?")  # a query may hold a password too
        if "://" in address and "@" in query:  # nothing tells whether the password is before the @ or after it
            return f"{self.kind}://..."
        return re.sub(r"(?<=://).*@", "", address)

    def __repr__(self) -> str:
        return f"SourceUrl({str(self)!r})"
