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
from edgewarden.fleet.reports import Progress, Stage
from edgewarden.printable import printable

_STAGES = get_args(Stage)  # the most pressing first
_PERIOD_S = 0.5


def follow(client: BrokerClient, campaign: Campaign, wait_s: float) -> dict[str, Progress]:
    """A terminal gets a live table, and anything else a line for each change of stage."""
    console = Console(stderr=True)
    deadline_s = time.monotonic() + wait_s
    by_device: dict[str, Progress] = {}
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            before = by_device
            by_device = campaign.advance()
            if console.is_terminal:
                live.update(_table(by_device, console.height - 4), refresh=True)
            else:
                for device, progress in by_device.items():
                    if progress.stage != before.get(device, Progress("queued")).stage:
                        console.out(describe(device, progress), highlight=False)
            is_over = client.has_all_arrived and not unfinished(by_device)
            if is_over or campaign.stopped_by or time.monotonic() > deadline_s:
                return by_device
            client.listen(_PERIOD_S)


def unfinished(by_device: dict[str, Progress]) -> list[str]:
    """A device on probation may still go back to its earlier model."""
    open_stages = (*UNDER_WAY, "queued", "probation")
    return [device for device, progress in by_device.items() if progress.stage in open_stages]


def describe(device: str, progress: Progress) -> str:
    return printable(device) + ": " + ", ".join(printable(part, 400) for part in progress if part)


def tally(by_device: dict[str, Progress]) -> str:
    counts = Counter(progress.stage for progress in by_device.values())
    return ", ".join(f"{counts[stage]} {stage}" for stage in _STAGES if counts[stage])


def _table(by_device: dict[str, Progress], max_rows: int) -> Table:
    table = Table("Device", "Stage", "", title=tally(by_device), box=None, min_width=60)
    for column in table.columns:
        column.no_wrap = True
    ordered = sorted(by_device.items(), key=lambda item: (_STAGES.index(item[1].stage), item[0]))
    for device, progress in ordered[: max(1, max_rows)]:
        table.add_row(*(Text(printable(cell)) for cell in (device, *progress)))
    return table
