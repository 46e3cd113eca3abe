"""Follows a campaign to its end, and shows each device's progress on the way."""

import time
from collections import Counter
from typing import get_args

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edgewarden.fleet.broker_client import BrokerClient
from edgewarden.fleet.campaign import UNDER_WAY, Campaign
from edgewarden.fleet.reports import Stage, Standing
from edgewarden.remote.session import printable

_STAGES = get_args(Stage)  # the most pressing first
_PERIOD_S = 0.5


def follow(client: BrokerClient, campaign: Campaign, wait_s: float) -> dict[str, Standing]:
    """A terminal gets a live table, and anything else a line for each change of stage."""
    console, deadline_s = Console(stderr=True), time.monotonic() + wait_s
    standings: dict[str, Standing] = {}
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            before, standings = standings, campaign.advance()
            if console.is_terminal:
                live.update(_table(standings, console.height - 4), refresh=True)
            else:
                for device, standing in standings.items():
                    if standing.stage != before.get(device, Standing("queued")).stage:
                        console.out(describe(device, standing), highlight=False)
            is_over = client.has_all_arrived and not unfinished(standings)
            if is_over or campaign.stopped_by or time.monotonic() > deadline_s:
                return standings
            client.listen(_PERIOD_S)


def unfinished(standings: dict[str, Standing]) -> list[str]:
    """A device on probation may still go back to its earlier model."""
    open_stages = (*UNDER_WAY, "queued", "probation")
    return [device for device, standing in standings.items() if standing.stage in open_stages]


def describe(device: str, standing: Standing) -> str:
    return printable(device) + ": " + ", ".join(printable(part, 400) for part in standing if part)


def tally(standings: dict[str, Standing]) -> str:
    counts = Counter(standing.stage for standing in standings.values())
    return ", ".join(f"{counts[stage]} {stage}" for stage in _STAGES if counts[stage])


def _table(standings: dict[str, Standing], most_rows: int) -> Table:
    table = Table("Device", "Stage", "", title=tally(standings), box=None, min_width=60)
    for column in table.columns:
        column.no_wrap = True
    ordered = sorted(standings.items(), key=lambda item: (_STAGES.index(item[1].stage), item[0]))
    for device, standing in ordered[: max(1, most_rows)]:
        table.add_row(*(Text(printable(cell)) for cell in (device, *standing)))
    return table
