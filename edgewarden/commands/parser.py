"""Builds the parser of the command line."""

from typing import Annotated

import typer

from edgewarden.commands.registry import COMMANDS


def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn recordings of a machine into an alarm device."""
    if context.invoked_subcommand is None:
        from importlib.metadata import version

        print(version("edgewarden") if show_version else context.get_help())


def app_for(arguments: list[str]) -> typer.Typer:
    """Only the command that is called is imported: a monitor has no memory to spare for the others."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    called = COMMANDS.get(arguments[0]) if arguments else None
    if called is None:
        from edgewarden.commands.text.help import list_commands

        app.callback(invoke_without_command=True, epilog=list_commands())(_root)
        for command in COMMANDS.values():
            app.command(hidden=True)(command.load())  # the epilog lists them, in groups
        return app
    epilog = None
    if "--help" in arguments:
        from edgewarden.commands.text.help import command_epilog

        epilog = command_epilog(called, arguments)
    app.callback()(_root)
    app.command(epilog=epilog)(called.load())
    return app
