"""One line of a checkup."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of what `doctor` reports."""

    subject: str
    level: Literal["ok", "warning", "problem"]
    text: str  # unless all is well, with the remedy
