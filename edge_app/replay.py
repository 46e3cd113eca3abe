"""A recording through the monitor at full speed."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge_app.monitor import Monitor, Step


def replay(monitor: Monitor, recording: Path) -> Iterator[Step]:
    monitor.reset()
    with closing(monitor.application.open_recording(recording, monitor.site)) as source:
        for block in iter(source.read, None):
            yield from monitor.feed([block])
