"""Arguments of the commands that work on a data set. `run` must not load them, so they are not in `options`."""

from pathlib import Path
from typing import Annotated

import typer

from edge_app.core.applications import plugins

App = Annotated[str, typer.Argument(metavar="APP", help=f"The application: {', '.join(plugins())}.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder of labelled recordings, images or scans.")]
Unlabelled = Annotated[str | None, typer.Option(metavar="LABEL", help="The label of all sound that has none.")]
