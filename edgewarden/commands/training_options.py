"""Arguments of the commands that work on a data set."""

from pathlib import Path
from typing import Annotated

import typer

App = Annotated[
    str, typer.Argument(metavar="APP", help="The application: scalpel, conveyor, boiler, rivets, or an installed one.")
]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder of labelled recordings, images or scans.")]
Normal = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="A label that raises no alarm. Repeatable.")]
Unlabelled = Annotated[str | None, typer.Option(metavar="LABEL", help="The label of all sound that has none.")]
