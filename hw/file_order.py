"""The order in which numbered files are played."""

import re
from pathlib import Path


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts frame9 before frame10."""
    parts = re.split(r"(\d+)", str(path).casefold())  # text and digits alternate
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
