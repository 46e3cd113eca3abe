"""An event as a line of text."""

from textwrap import indent

from edge_app.apps.rivets.records import as_text
from edge_app.core.events import Payload


def describe_event(event: Payload) -> str:
    subject = event.get("label") or event.get("status") or event.get("cause") or event.get("by") or event["model"]
    line = f"{event['at_s']:9.3f} s  {event['monitor']}  {event['kind'].upper():6} {subject}: {event['message']}"
    return f"{line}\n{indent(as_text(event), ' ' * 14)}" if event["kind"] == "plate" else line
