"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[Path, typer.Argument(metavar="MODEL.ewb", help="A bundle from `quantize`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
