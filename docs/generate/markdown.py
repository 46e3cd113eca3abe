"""The parts that the generated pages are made of."""

import re
from collections.abc import Iterable, Sequence

from edgewarden.commands.text.keys import Key


def page(title: str, blocks: Iterable[str]) -> str:
    notice = "<!-- Written by `make docs`. Change the code or docs/generate, not this file. -->"
    return "\n\n".join([f"# {title}", notice, *blocks]) + "\n"


def escaped(text: str) -> str:
    """Text from the code, in which only backticks are markup."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*<\[])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_row(heads), "|---" * len(heads) + "|", *map(_row, rows)]
    return "\n".join(lines)


def key_table(keys: Iterable[Key], quotes_text: bool) -> str:
    """Text is quoted in TOML, and not on the command line."""
    rows = []
    for key in keys:
        if key.is_required:
            default = "required"
        elif key.default is None:
            default = ""
        else:
            default = f"`{key.default if quotes_text else key.bare_default}`"
        values = ", ".join(f"`{choice}`" for choice in key.choices) or key.values
        rows.append([f"`{key.name}`", default, values, escaped(key.description)])
    return table(["Key", "Default", "Values", "Meaning"], rows)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
