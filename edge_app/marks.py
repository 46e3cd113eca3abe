"""A crew's verdict on an alarm, with all that `collect` needs to make training data of its evidence."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from edge_app.commands import Command
from edge_app.events import Payload
from firmware.manifest import Manifest
from firmware.signed import PLAIN_TEXT
from hw.errors import InputError

SUFFIX = ".mark"


class Mark(BaseModel):
    format_version: Literal[1] = 1
    application: str
    verdict: Literal["right", "wrong"]
    label: str = Field(pattern=PLAIN_TEXT)  # what it really was
    is_named: bool  # by the crew
    alarm: Payload
    confirm_s: float = 0.0
    lasted_s: float | None = None  # from the alarm until its condition ended, if it has
    row_labels: list[str] = []  # the model's, for every rivet of the alarm's row


def mark_alarm(command: Command, events: Sequence[Payload], manifests: dict[str, Manifest]) -> Mark:
    """Without an event's id, the latest alarm of these monitors."""
    places = [
        index
        for index, event in enumerate(events)
        if event["kind"] == "alarm" and event["monitor"] in manifests and command.event in (None, event["id"])
    ]
    if not places:
        raise InputError("the device remembers no such alarm")
    alarm = events[places[-1]]
    manifest, own = manifests[alarm["monitor"]], (each for each in events if each["monitor"] == alarm["monitor"])
    later = (each for each in events[places[-1] :] if each["monitor"] == alarm["monitor"])
    clear = next((each for each in later if each["kind"] == "clear" and each["at_s"] > alarm["at_s"]), None)
    row = [each for each in own if each["kind"] == "result" and _row_of(each) == _row_of(alarm)]
    is_right, said = command.verdict == "right", (command.label or "").casefold()
    if said in map(str.casefold, manifest.normal if is_right else manifest.faults):
        other = "wrong" if is_right else "right"
        raise InputError(f"an alarm is right if there was any fault, so one that was '{command.label}' is {other}")
    at_work = min(manifest.normal, key=lambda label: label.casefold() == "idle", default="normal")
    return Mark(
        application=manifest.application,
        verdict=command.verdict or "right",
        label=command.label or (alarm["label"] if is_right else at_work),
        is_named=command.label is not None,
        alarm=alarm,
        confirm_s=manifest.alarm_rule.confirm_ms / 1000,
        lasted_s=clear["at_s"] - alarm["at_s"] - manifest.alarm_rule.hold_ms / 1000 if clear else None,
        row_labels=[each["label"] for each in row] if row and row[0]["position"] == 1 else [],
    )


def _row_of(event: Payload) -> tuple[object, ...]:
    return event.get("plate"), event.get("row"), event["at_s"], event["time"]
