"""The `learn` command, which makes a baseline. It needs nothing from the `train` extra."""

from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.learn_from_files import learn_from_files
from edgewarden.commands.options import By, user_name


def learn(
    given: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Sound files of normal work, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="SITE.baseline", help="Where to write the baseline.")],
    add_to: Annotated[
        Path | None, typer.Option(metavar="OLD.baseline", help="Keep what this one holds. It may be --out too.")
    ] = None,
    channel: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=255, help="The files' channel, from 0. By default, the mean.")
    ] = None,
    by: By = None,
) -> None:
    """Learn a baseline: how one sensor's machine sounds when all is well."""
    learn_from_files([Path(each) for each in given], out, add_to, channel, user_name(by))
