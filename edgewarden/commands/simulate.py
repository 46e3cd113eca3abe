"""The `simulate` command, which writes a made-up data set."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.training_options import App
from firmware.atomic import new_folder

log = logging.getLogger(__name__)


def simulate(
    app: App,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Another seed gives another set.")] = 0,
) -> None:
    """Write simulated recordings: DIR/train, DIR/test and a stream to replay."""
    from training.applications import recipe_of

    recipe = recipe_of(app)
    with new_folder(out) as folder:
        log.info("Simulating")
        stream = recipe.simulator.write_set(folder, seed)
    print(f"Simulated data: {out / 'train'}, {out / 'test'} and {out / stream.name}")
