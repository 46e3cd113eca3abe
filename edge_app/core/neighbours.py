"""Which of a device's sensors hears a fault best."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from edge_app.core.events import Event
from edge_app.core.monitor import Monitor


def heard_by(label: str, asker: str, monitors: Mapping[str, Monitor]) -> dict[str, float]:
    """How strongly each sensor hears it, the best first. Another that has failed or is suppressed has no say."""
    strengths_db = (
        (name, monitor.strength_db(label))
        for name, monitor in monitors.items()
        if monitor.pipeline and (monitor.is_deciding or name == asker)
    )
    heard = [(name, strength_db) for name, strength_db in strengths_db if strength_db is not None]
    return dict(sorted(heard, key=lambda each: -each[1]))


def located(event: Event, name: str, monitors: Mapping[str, Monitor]) -> Event:
    """An alarm of the monitor `name` that says where to look, if its application can tell."""
    heard = heard_by(event.label, name, monitors) if event.kind == "alarm" and event.label else {}
    if name not in heard:
        return event
    best = next(iter(heard))
    message = f"Sensor '{name}': {event.message}"
    if len(heard) > 1:
        message += f" {len(heard)} sensors hear it, '{best}' best, so start there."
    # Distance dulls a sound, so a far sensor may take a fault for another kind.
    strength_db, other, label = max(_leading_faults(monitors), default=(0.0, name, ""))
    if strength_db > heard[best] and other not in heard:
        noun = monitors[name].running_pipeline.judge.fault_noun
        message += f" '{other}' hears '{label}' more strongly, which may be the same {noun}."
    return replace(event, message=message, details={**event.details, "best_sensor": best, "heard_db": heard})


def _leading_faults(monitors: Mapping[str, Monitor]) -> Iterator[tuple[float, str, str]]:
    for name, monitor in monitors.items():
        if monitor.pipeline is None or not monitor.is_deciding:
            continue
        judge = monitor.pipeline.judge
        label, _ = judge.leader()
        strength_db = monitor.strength_db(label) if label in judge.faults else None
        if strength_db is not None:
            yield strength_db, name, label
