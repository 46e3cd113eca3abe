"""Whether another build of Edgewarden replays a recording as this one does.

python -m benchmarks.accuracy.same_events OTHER MODEL.ewb RECORDING [--config device.toml]

`make test-hardware` leaves two others: build/packaged/on-arm and build/packaged/old-runtime/bin/edgewarden.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from edge_app.core.events import Payload

_OF_THE_RUN = ("id", "time", "time_trusted", "uptime_s")


def compare(other: Path, model: Path, recording: Path, config: Path | None = None) -> Payload:
    arguments = ["replay", str(model), str(recording), "--json", *([f"--config={config}"] if config else [])]
    ours, theirs = _events([sys.executable, "-m", "edgewarden", *arguments]), _events([other, *arguments])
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


def main(other: Path, model: Path, recording: Path, config: Path | None = None) -> None:
    print(json.dumps(compare(other, model, recording, config)))


def _events(command: Sequence[str | Path]) -> list[Payload]:
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [{key: value for key, value in json.loads(line).items() if key not in _OF_THE_RUN} for line in lines]


def _gist(event: Payload) -> tuple[object, ...]:
    return tuple(event.get(key) for key in ("kind", "monitor", "label", "cause"))


if __name__ == "__main__":
    typer.run(main)
