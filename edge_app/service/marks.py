"""A crew's verdict on an alarm, with all that `collect` needs to make training data of its evidence."""

import difflib
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from edge_app.core.events import Payload
from edge_app.ipc.commands import Command
from firmware.labels import LABEL_PATTERN, is_idle, label_key
from firmware.manifest import Manifest
from hw.errors import InputError

SUFFIX = ".mark"
_INPUT_SUFFIXES = (".wav", ".plain.jpg", ".csv")


class Mark(BaseModel):
    format_version: Literal[1] = 1
    application: str
    verdict: Literal["right", "wrong"]
    label: str = Field(pattern=LABEL_PATTERN)  # what it really was
    is_named: bool  # by the crew
    alarm: Payload
    alarm_id: str | None = None  # of the event that announced its onset; older marks have none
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
    alarm_id = alarm.get("alarm_id", alarm["id"])  # older history has none
    clears = (each for each in later if each["kind"] == "clear" and each["at_s"] > alarm["at_s"])
    clear = next((each for each in clears if "alarm_id" not in alarm or alarm_id in each.get("alarm_ids", ())), None)
    row = [each for each in own if each["kind"] == "result" and _row_of(each) == _row_of(alarm)]
    is_right, said = command.verdict == "right", label_key(command.label or "")
    if said in map(label_key, manifest.normal if is_right else manifest.faults):
        other = "wrong" if is_right else "right"
        raise InputError(f"an alarm is right if there was any fault, so one that was '{command.label}' is {other}")
    marked = (each["label"] for each in events if each["kind"] == "mark" and each["monitor"] == alarm["monitor"])
    named = _named_label(command, [*manifest.labels, alarm["label"], *marked])
    return Mark(
        application=manifest.application,
        verdict=command.verdict or "right",
        label=named or (alarm["label"] if is_right else _label_at_work(manifest)),
        is_named=command.label is not None,
        alarm=alarm,
        alarm_id=alarm_id,
        confirm_s=manifest.alarm_rule.confirm_ms / 1000,
        lasted_s=clear["at_s"] - alarm["at_s"] - manifest.alarm_rule.hold_ms / 1000 if clear else None,
        row_labels=[each["label"] for each in row] if row and row[0]["position"] == 1 else [],
    )


def why_nothing_is_learnt(mark: Mark, file_names: Collection[str]) -> str | None:
    """`file_names` are those of the alarm's evidence."""
    if not mark.alarm.get("evidence"):
        return "the device kept no evidence of this alarm"
    if not file_names:
        return "its evidence has expired, or is not stored yet; if the alarm is new, mark it again in a few seconds"
    if not any(name.endswith(_INPUT_SUFFIXES) for name in file_names):
        return "its sound was not kept; set keep_sound = true for the monitor"
    if "lump" in mark.alarm and mark.alarm["label"] == "blockage":
        return "a blockage is found by rule, and is not learnt"
    if not mark.row_labels and any(name.endswith(".csv") for name in file_names):
        return "its row was not judged, or its results are no longer in the history"
    return None


def _named_label(command: Command, known: Sequence[str]) -> str | None:
    """As the model or an earlier mark spells it. A slip of the finger must not become a class."""
    if command.label is None:
        return None
    spellings = {label_key(label): label for label in reversed(known)}
    if label_key(command.label) in spellings:
        return spellings[label_key(command.label)]
    if command.new_label:
        return command.label
    nearest = difflib.get_close_matches(label_key(command.label), spellings, n=1)
    advice = (
        f"did you mean '{spellings[nearest[0]]}'?" if nearest else f"it has {', '.join(sorted(spellings.values()))}."
    )
    raise InputError(f"the model has no label '{command.label:.64}' (--new-label makes a new class); {advice}")


def _label_at_work(manifest: Manifest) -> str:
    return min(manifest.lasting_normal, key=is_idle, default="normal")


def _row_of(event: Payload) -> tuple[object, ...]:
    return event.get("plate"), event.get("row"), event["at_s"], event["time"]
