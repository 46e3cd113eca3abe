"""A recording through one or several monitors at full speed."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from edge_app.core.monitor import Monitor, Step
from edge_app.core.neighbours import located


def replay(monitors: Mapping[str, Monitor], recording: Path) -> Iterator[tuple[str, Step]]:
    """Each monitor takes its own channel. Yields every step with its monitor's name."""
    for monitor in monitors.values():
        monitor.reset()
    pipelines = [monitor.pipeline for monitor in monitors.values() if monitor.pipeline]
    widest = max(pipelines, key=lambda pipeline: pipeline.site.channel or 0)
    with closing(widest.application.open_recording(recording, widest.site)) as source:
        for block in iter(source.read, None):
            for name, monitor in monitors.items():
                for step in monitor.feed([block]):
                    yield name, step._replace(events=[located(event, name, monitors) for event in step.events])
