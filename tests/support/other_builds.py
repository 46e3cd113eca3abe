"""Compares what this build and another one make of the same recording."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from edge_app.core.events import Payload

_OF_THE_RUN = ("id", "alarm_id", "alarm_ids", "time", "time_trusted", "uptime_s")


def compare(other: Path, model: Path, recording: Path, config: Path | None = None) -> Payload:
    arguments = ["replay", str(model), str(recording), "--json", *([f"--config={config}"] if config else [])]
    ours = _events([sys.executable, "-m", "edgewarden", *arguments])
    theirs = _events([other, *arguments])
    pairs = list(zip(ours, theirs, strict=False))
    return {
        "events": len(ours),
        "same_events": [_gist(event) for event in ours] == [_gist(event) for event in theirs],
        "identical": sum(one == two for one, two in pairs),
        "most_apart": {
            key: round(max((abs(one[key] - two[key]) for one, two in pairs if key in one and key in two), default=0), 3)
            for key in ("at_s", "confidence")
        },
    }


def _events(command: Sequence[str | Path]) -> list[Payload]:
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [{key: value for key, value in json.loads(line).items() if key not in _OF_THE_RUN} for line in lines]


def _gist(event: Payload) -> tuple[object, ...]:
    return tuple(event.get(key) for key in ("kind", "monitor", "label", "cause"))
