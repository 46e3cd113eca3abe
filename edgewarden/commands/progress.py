"""The progress bar of commands that go through recordings. It shows on stderr, and only if that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edgewarden.units import duration

_UPDATE_EVERY_S = 0.1

# Takes the recordings finished, the current one's name, the position in it, and its length if that is known.
ShowProgress = Callable[[int, str, float, float | None], None]


@contextmanager
def progress_bar(recordings: int) -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console  # slow to load, and of no use to a script
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
    from rich.table import Column

    name_column = Column(no_wrap=True, max_width=44, overflow="ellipsis")
    bar = Progress(
        TextColumn("{task.description}", markup=False, table_column=name_column),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # so that events print above the bar, unless they go to a file or a pipe
    )
    task = bar.add_task("", total=None)
    updated_at_s = 0.0

    def show(finished: int, name: str, position_s: float, length_s: float | None) -> None:
        nonlocal updated_at_s
        if time.monotonic() - updated_at_s < _UPDATE_EVERY_S:
            return
        updated_at_s = time.monotonic()
        share = min(1.0, position_s / length_s) if length_s else 0.0
        total = recordings if length_s or recordings > 1 else None
        bar.update(task, description=f"{duration(position_s)} of {name}", completed=finished + share, total=total)

    with bar:
        yield show
