"""Whether another build of Edgewarden replays a recording as this one does.

python -m benchmarks.accuracy.same_events OTHER MODEL.ewb RECORDING [--config device.toml]

`make test-hardware` leaves two others: build/packaged/on-arm and build/packaged/old-runtime/bin/edgewarden.
"""

import json
from pathlib import Path

import typer

from tests.support.other_builds import compare


def main(other: Path, model: Path, recording: Path, config: Path | None = None) -> None:
    print(json.dumps(compare(other, model, recording, config)))


if __name__ == "__main__":
    typer.run(main)
