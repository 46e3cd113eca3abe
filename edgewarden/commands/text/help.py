"""What `--help` shows below the options: the commands in their groups, examples, and the keys of `--set`."""

import inspect
from collections.abc import Iterable, Sequence
from textwrap import fill

from edgewarden.commands.registry import GROUPS, Command
from edgewarden.commands.text.keys import Key, keys_of

_WIDTH = 78
_NAME_WIDTH = 12


def list_commands() -> str:
    paragraphs = []
    for title, commands in GROUPS.items():
        lines = [f"{title}:"]
        for command in commands:
            purpose = (inspect.getdoc(command.load()) or "").partition("\n\n")[0]
            lines.append(_hanging(f"  {command.name}", purpose, _NAME_WIDTH))
            lines.append(f"{'':{_NAME_WIDTH}}$ {command.example_lines[0]}")
        paragraphs.append(_as_written(lines))
    return "\n\n".join([*paragraphs, "`edgewarden COMMAND --help` gives a command's options."])


def command_epilog(command: Command, arguments: Sequence[str]) -> str:
    paragraphs = [_as_written(["Examples:", *(f"  {line}" for line in command.example_lines)])]
    if command.name == "train":
        paragraphs += _list_settings(arguments)
    return "\n\n".join(paragraphs)


def _list_settings(arguments: Sequence[str]) -> list[str]:
    """For the application that the arguments name, or else for each."""
    from training.applications import recipe_of, trainable_applications

    installed = trainable_applications()
    paragraphs = []
    for application in [name for name in installed if name in arguments] or installed:
        try:
            settings_type = recipe_of(application).settings_type
        except ModuleNotFoundError:
            return ["Install Edgewarden with its `train` extra to see the keys of --set."]
        if settings_type:
            lines = [_describe_setting(key) for key in keys_of(settings_type)]
            paragraphs.append(_as_written([f"Keys of --set for {application}, with their defaults:", *lines]))
    return paragraphs


def _describe_setting(key: Key) -> str:
    name = key.name if key.default is None else f"{key.name}={key.bare_default}"
    choices = f" One of {', '.join(key.choices)}." if key.choices else ""
    return _hanging(f"  {name}", key.description + choices, 28)


def _hanging(head: str, text: str, indent: int) -> str:
    return fill(text, _WIDTH, initial_indent=f"{head} ".ljust(indent), subsequent_indent=" " * indent) or head


def _as_written(lines: Iterable[str]) -> str:
    """Typer does not wrap a paragraph again that starts with a backspace."""
    return "\n".join(["\b", *lines])
