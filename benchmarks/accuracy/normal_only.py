"""Trains on a set's normal sound alone, and scores the faults that the model has never heard.

python -m benchmarks.accuracy.normal_only APP DATA --normal LABEL... [--split train] [--one-group]
    [--seed N] [--keep DIR]
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from training.sound.recordings import find_recordings


def main(
    app: str,
    data: Path,
    normal: Annotated[list[str], typer.Option()],
    split: str = "test",
    seed: int = 0,
    one_group: bool = False,
    keep: Path | None = None,
) -> None:
    """With --one-group, validation is split off by time, and not by recording."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)) / "normal"
        folder.mkdir(parents=True)
        with (folder / "labels.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(("file", "start_s", "end_s", "label", "group"))
            for recording in find_recordings(data / "train"):
                spans = (span for span in recording.spans if span.label in normal)
                table.writerows(
                    (recording.path.absolute(), *span, "all" if one_group else recording.group) for span in spans
                )
        run = folder.with_name("run")
        model = folder.with_name("model.ewb")
        _edgewarden("train", app, folder, "--out", run, f"--set=seed={seed}", *(f"--normal={each}" for each in normal))
        print(_edgewarden("quantize", run, "--out", model), file=sys.stderr)
        figures = json.loads(_edgewarden("evaluate", model, data / split, "--json"))
    print(json.dumps({key: figures[key] for key in ("auc", "faults", "false_alarms", "hours", "reaction_ms")}))


def _edgewarden(*arguments: object) -> str:
    command = [sys.executable, "-m", "edgewarden", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    typer.run(main)
