"""The reference of the commands, from their definitions."""

import inspect

import typer
from typer.core import TyperArgument, TyperGroup, TyperOption

from docs.generate.markdown import escaped, page, table
from edgewarden.commands.parser import app_for
from edgewarden.commands.registry import GROUPS, Command

_INTRODUCTION = """\
`edgewarden --help` lists the commands, and `edgewarden COMMAND --help` gives what this page says of one.
A command that fails prints one line that starts with `edgewarden:` on stderr, and exits with status 1.
See also [the keys of `train --set`](settings.md), [device.toml](config.md), and more on [`replay`](replay.md) and
[`inspect`](inspect.md)."""


def commands_page() -> str:
    index = [[title, ", ".join(f"[`{each.name}`](#{each.name})" for each in group)] for title, group in GROUPS.items()]
    blocks = [_INTRODUCTION, table(["Task", "Commands"], index)]
    for title, group in GROUPS.items():
        blocks.append(f"## {title}")
        for command in group:
            blocks += _section(command)
    return page("Commands", blocks)


def parameters_of(command: Command) -> list[TyperArgument | TyperOption]:
    parser = typer.main.get_command(app_for([command.name]))
    assert isinstance(parser, TyperGroup)
    return [each for each in parser.commands[command.name].params if isinstance(each, TyperArgument | TyperOption)]


def _section(command: Command) -> list[str]:
    rows = [[f"`{_as_typed(each)}`", _default(each), _meaning(each)] for each in parameters_of(command)]
    return [
        f"### {command.name}",
        escaped(inspect.getdoc(command.load()) or ""),
        "\n".join(["```", *command.example_lines, "```"]),
        table(["Argument", "Default", "Meaning"], rows),
    ]


def _as_typed(parameter: TyperArgument | TyperOption) -> str:
    if isinstance(parameter, TyperArgument):
        return str(parameter.metavar)
    names = " or ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or 'N'}"


def _default(parameter: TyperArgument | TyperOption) -> str:
    default = parameter.default
    if parameter.required:
        return "required"
    if default is None or default is False:
        return ""
    return f"`{default:g}`" if isinstance(default, float) else f"`{default}`"


def _meaning(parameter: TyperArgument | TyperOption) -> str:
    variable = f" It can also come from the variable `{parameter.envvar}`." if parameter.envvar else ""
    return escaped(parameter.help or "") + variable
