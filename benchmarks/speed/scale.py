"""Peak memory and time as the input grows.

python -m benchmarks.speed.scale train APP DATA [--times N]... [-- OPTIONS OF TRAIN]
python -m benchmarks.speed.scale replay MODEL.ewb SOUND [--hours N]...
"""

import csv
import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tests.support.memory import peak_of
from tests.support.streams import write_repeated
from training.folders import choose_split, visible_files

app = typer.Typer(add_completion=False)
_TABLES = ("labels.csv", "groups.csv")
_ABOUT_THE_SET = ("classes.txt", "data.yaml", "SIMULATED")


def multiply(data: Path, folder: Path, times: int) -> None:
    """Links to every file under new names. A copy stays in its original's group, or it would be left out as a leak."""

    def renamed(path: Path, copy: int) -> Path:
        return path.with_stem(f"{path.stem}-{copy}")

    for path in visible_files(data):
        place = folder / path.relative_to(data)
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.name in _TABLES:
            with path.open() as original, place.open("w") as longer:
                rows = [{"group": row["file"], **row} for row in csv.DictReader(original)]
                writer = csv.DictWriter(longer, rows[0])
                writer.writeheader()
                writer.writerows(row | {"file": renamed(Path(row["file"]), n)} for n in range(times) for row in rows)
        else:
            for link in [place] if path.name in _ABOUT_THE_SET else (renamed(place, n) for n in range(times)):
                link.symlink_to(path.resolve())


@app.command()
def train(
    application: str,
    data: Path,
    options: Annotated[list[str] | None, typer.Argument()] = None,
    times: list[int] | None = None,
) -> None:
    for count in times or (1, 10, 100):
        with tempfile.TemporaryDirectory() as scratch:
            larger = Path(scratch, "data")
            multiply(choose_split(data, "train"), larger, count)
            figures = peak_of("train", application, larger, "--out", Path(scratch, "run"), *options or ())
        print(json.dumps({"application": application, "times": count, **figures}), flush=True)


@app.command()
def replay(model: Path, sound: Path, hours: list[float] | None = None) -> None:
    for length in hours or (0.1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            figures = peak_of("replay", model, write_repeated(sound, Path(scratch, "long.w64"), 3600 * length))
        print(json.dumps({"hours": length, **figures}), flush=True)


if __name__ == "__main__":
    app()
