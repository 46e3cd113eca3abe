"""The `watch` command, which shows every device that a broker knows."""

import json
import math
import time
from contextlib import closing
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live

from edgewarden.commands.options import AsJson, BrokerOption, broker_of
from edgewarden.remote.session import Session
from edgewarden.remote.watch_table import TOPICS, WatchTable, as_table

_FIRST_WAIT_S = 2.5  # a live device refreshes its state twice in this time, unless its link is slow
_REDRAW_S = 0.5


def watch(
    broker: BrokerOption,
    once: Annotated[bool, typer.Option("--once", help="Print one table and stop.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a live table of all devices, their alarms and their health."""
    devices = WatchTable()
    console = Console()
    is_live = console.is_terminal and not (once or as_json)
    with closing(Session(broker_of(broker), TOPICS)) as session:

        def listen(seconds: float) -> None:
            for message in session.messages(seconds):
                devices.take(message, time.monotonic())

        listen(_FIRST_WAIT_S)
        show_by_s = time.monotonic() + (_FIRST_WAIT_S if is_live else math.inf)
        while devices.awaits_a_state(time.monotonic()) and time.monotonic() < show_by_s:
            listen(_REDRAW_S)
        if as_json:
            print(json.dumps([row._asdict() for row in devices.rows(time.monotonic())]))
        elif not is_live:
            console.print(as_table(devices.rows(time.monotonic()), session.is_connected))
        else:
            with Live(console=console, screen=True, auto_refresh=False) as live:
                while True:
                    table = as_table(devices.rows(time.monotonic()), session.is_connected, max(1, console.height - 3))
                    live.update(table, refresh=True)
                    listen(_REDRAW_S)
