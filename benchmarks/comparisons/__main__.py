"""Train an application's variants on DATA/train, and score them in float. A line for each, then the table.

Choose among them by `validation`. The other figures are from DATA/test.

python -m benchmarks.comparisons APP DATA [--seeds N] [--normal LABEL]... [--noise DIR] [--set KEY=VALUE]...
"""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.comparisons import Figures, conveyor, rivets, sound
from training.request import TrainingRequest
from training.run import Source

_COMPARE = {"scalpel": sound.scalpel, "boiler": sound.boiler, "conveyor": conveyor.compare, "rivets": rivets.compare}


def main(
    app: str,
    data: Path,
    seeds: int = 3,
    first_seed: int = 0,
    normal: list[str] | None = None,
    noise: Path | None = None,
    settings: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    given = dict(setting.split("=", 1) for setting in settings or ())
    runs: dict[str, list[Figures]] = defaultdict(list)
    started_s = time.monotonic()
    for seed in range(first_seed, first_seed + seeds):
        request = TrainingRequest([Source(path=data)], normal or (), noise, settings={**given, "seed": str(seed)})
        for variant, figures in _COMPARE[app](request):
            runs[variant].append(figures)
            at_s = round(time.monotonic() - started_s)
            print(json.dumps({"variant": variant, "seed": seed, **figures, "at_s": at_s}), flush=True)
    columns = list(figures)
    print("| Variant |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for variant, found in runs.items():
        percent = 100 * np.array([[each[column] for each in found] for column in columns])
        cells = [f"{row.mean():.1f}" + (f" ± {row.std(ddof=1):.1f}" if seeds > 1 else "") for row in percent]
        print(f"| {variant} |", " | ".join(cells), "|")


if __name__ == "__main__":
    typer.run(main)
