"""What the page lists of the past: the latest events, and each monitor's baseline."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

from edge_app.core.baseline.changes import PICTURE_SUFFIX
from edge_app.core.baseline.record import SUFFIX as BASELINE_SUFFIX
from edge_app.core.baseline.record import Baseline
from edge_app.core.events import Payload
from edge_app.core.payloads import EventPayload
from edge_app.service.baselines import describe_baseline
from hw.text import as_csv

# The files of evidence that the page offers, in its order
MEDIA_TYPES = {
    PICTURE_SUFFIX: "image/png",
    ".wav": "audio/wav",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".csv": "text/csv",
    BASELINE_SUFFIX: "application/octet-stream",
}
_SHOWN_EVENTS = 50
_COLUMNS = (
    "time", "time_trusted", "device", "monitor", "kind", "label", "confidence", "status", "cause", "by",
    "verdict", "message", "model", "at_s", "id", "evidence", "location", "priority", "distance",
)  # fmt: skip


def listing(
    history: Sequence[EventPayload], baselines: Mapping[str, Baseline | None], file_names: Collection[str]
) -> Payload:
    """A monitor's last learning and last departure are there however many events have come since."""
    added_ids = {addition.id for baseline in baselines.values() if baseline for addition in baseline.additions}

    def as_shown(event: Payload) -> Payload:
        names = (f"{event.get('evidence')}{suffix}" for suffix in MEDIA_TYPES)
        return {
            **event,
            "files": [name for name in names if name in file_names],
            "is_departure": _is_departure(event),
            "is_added": event["id"] in added_ids,
        }

    events = _with_verdicts(history)
    listed = [event for event in events if event["kind"] not in ("result", "mark")][-_SHOWN_EVENTS:]
    learnings = {event["monitor"]: event for event in events if _ends_learning(event)}
    departures = {event["monitor"]: event for event in events if _is_departure(event)}
    return {
        "events": [as_shown(event) for event in reversed(listed)],
        "baselines": {name: describe_baseline(baseline) for name, baseline in baselines.items()},
        "learnings": learnings,
        "departures": {name: as_shown(event) for name, event in departures.items()},
    }


def csv_table(history: Sequence[EventPayload]) -> bytes:
    rows = ([event.get(column) for column in _COLUMNS] for event in _with_verdicts(history))
    return as_csv([_COLUMNS, *rows]).encode("utf-8-sig")


def _with_verdicts(history: Sequence[EventPayload]) -> list[Payload]:
    verdicts = {event["event"]: event["verdict"] for event in history if event["kind"] == "mark"}
    events = [cast(Payload, dict(event)) for event in history]
    for event in events:
        if event["id"] in verdicts:
            event["verdict"] = verdicts[event["id"]]
    return events


def _is_departure(event: Payload) -> bool:
    """Whether it is an alarm that the baseline raised. A model may have the label `unusual` too."""
    return event["kind"] == "alarm" and "baseline" in event


def _ends_learning(event: Payload) -> bool:
    return event["kind"] == "baseline" and event.get("cause") in ("learnt", "refused")
