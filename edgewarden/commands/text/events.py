"""An event as a line of text."""

from textwrap import indent

from edge_app.core.applications import record_format_of
from edge_app.core.payloads import EventPayload


def describe_event(event: EventPayload) -> str:
    subject = event.get("label") or event.get("status") or event.get("cause") or event.get("by")
    subject = subject or event.get("baseline") or event["model"]
    line = f"{event['at_s']:9.3f} s  {event['monitor']}  {event['kind'].upper():6} {subject}: {event['message']}"
    record_format = record_format_of(event["kind"])
    return f"{line}\n{indent(record_format.text(event), ' ' * 14)}" if record_format else line
