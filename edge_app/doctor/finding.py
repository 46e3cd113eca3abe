"""One line of a checkup."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    subject: str
    level: Literal["ok", "warning", "problem"]
    text: str  # unless all is well, with the remedy
