"""Each generated page, and the function that gives its text."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from docs.generate.commands import commands_page
from docs.generate.config import config_page
from docs.generate.schemas import SCHEMA_NAMES, schema_file
from docs.generate.settings import settings_page

_REFERENCE = Path(__file__).parents[1] / "reference"
PAGES: dict[Path, Callable[[], str]] = {
    _REFERENCE / "commands.md": commands_page,
    _REFERENCE / "config.md": config_page,
    _REFERENCE / "settings.md": settings_page,
    **{_REFERENCE / "schemas" / f"{name}.json": partial(schema_file, name) for name in SCHEMA_NAMES},
}
