"""The subcommands of `edgewarden`."""

from pkgutil import resolve_name
from typing import Annotated

import typer

# Each command's module. Only the one that is called is imported: a monitor has no memory to spare for the others.
_COMMANDS = {
    "demo": "demo.command",
    "simulate": "commands.simulate",
    "record": "commands.record",
    "train": "commands.train",
    "quantize": "commands.quantize",
    "evaluate": "commands.evaluate",
    "inspect": "commands.inspect",
    **dict.fromkeys(("keygen", "sign"), "commands.signing"),
    **dict.fromkeys(("flash", "rollback", "rotate"), "commands.flashing"),
    "doctor": "commands.doctor",
    "run": "commands.run",
    "replay": "commands.replay",
    "bench": "commands.bench",
    "watch": "commands.watch",
    **dict.fromkeys(("ack", "shelve", "reset", "standby", "evidence"), "commands.alarms"),
    **dict.fromkeys(("mark", "collect"), "commands.feedback"),
    "scanpath": "commands.scanpath",
}


def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn recordings of a machine into an alarm device."""
    if context.invoked_subcommand is None:
        from importlib.metadata import version

        print(version("edgewarden") if show_version else context.get_help())


def app_for(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command()(resolve_name(f"edgewarden.{_COMMANDS[name]}:{name}"))
    return app
