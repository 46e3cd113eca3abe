"""A crew's verdict on an alarm, with all that `collect` needs to make training data of its evidence."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, cast

from pydantic import BaseModel, Field

from edge_app.core.applications import plugin_named
from edge_app.core.events import Payload
from edge_app.core.payloads import EventPayload, Verdict
from edge_app.ipc.commands import MarkAlarm
from firmware.labels import LABEL_PATTERN, is_idle, label_key
from firmware.manifest import Manifest
from hw.errors import InputError

SUFFIX = ".mark"
_INPUT_SUFFIXES = (".wav", ".plain.jpg", ".csv")
_NORMAL = "normal"  # where no model has a label for it
# A baseline's alarm rises at least this long after its sound began, and clears at most this long after it ended.
_BASELINE_CONFIRM_S = 3.5
_BASELINE_HOLD_S = 3.0


class Mark(BaseModel):
    """What is stored beside an alarm's evidence."""

    format_version: Literal[1] = 1
    application: str  # empty if the monitor had no model, so that any application of sound may learn from it
    verdict: Verdict
    label: str = Field(pattern=LABEL_PATTERN)  # what it really was
    is_named: bool  # by the crew
    alarm: Payload
    alarm_id: str | None = None  # of the event that announced its onset; older marks have none
    confirm_s: float = 0.0
    lasted_s: float | None = None  # from the alarm until its condition ended, if it has
    row_labels: list[str] = []  # the model's label for each item, where the evidence holds several

    @property
    def is_of_baseline(self) -> bool:
        """Whether the baseline raised the alarm, and not a model."""
        return "baseline" in self.alarm


def mark_alarm(command: MarkAlarm, events: Sequence[EventPayload], manifests: Mapping[str, Manifest | None]) -> Mark:
    """Without an event's id, the latest alarm of these monitors. One that has no model has None."""
    alarms = [
        event
        for event in events
        if event["kind"] == "alarm" and event["monitor"] in manifests and command.event in (None, event["id"])
    ]
    alarms = [alarm for alarm in alarms if manifests[alarm["monitor"]] or "baseline" in alarm]
    if not alarms:
        raise InputError("the device remembers no such alarm")
    alarm = alarms[-1]
    manifest = manifests[alarm["monitor"]]
    own_events = [event for event in events if event["monitor"] == alarm["monitor"]]
    normal = manifest.normal if manifest else [_NORMAL]
    faults = list(manifest.faults) if manifest else []
    if "baseline" in alarm:
        faults.append(alarm["label"])
    _check_label_fits_verdict(command, normal, faults)
    marked_labels = [event["label"] for event in own_events if event["kind"] == "mark"]
    label = _named_label(command, [*normal, *faults, alarm["label"], *marked_labels])
    if label is None:
        label = alarm["label"] if command.verdict == "right" else _label_at_work(manifest)
    clear = _clear_of(alarm, own_events)
    confirm_s = _BASELINE_CONFIRM_S
    hold_s = _BASELINE_HOLD_S
    if manifest and "baseline" not in alarm:
        confirm_s = manifest.alarm_rule.confirm_ms / 1000
        hold_s = manifest.alarm_rule.hold_ms / 1000
    return Mark(
        application=manifest.application if manifest else "",
        verdict=command.verdict,
        label=label,
        is_named=command.label is not None,
        alarm=dict(alarm),
        alarm_id=alarm.get("alarm_id", alarm["id"]),  # older history has none
        confirm_s=confirm_s,
        lasted_s=clear["at_s"] - alarm["at_s"] - hold_s if clear else None,
        row_labels=plugin_named(manifest.application).labels_in_evidence(alarm, own_events) if manifest else [],
    )


def warning_for(mark: Mark, file_names: Collection[str]) -> str:
    """What the crew should know of a mark, if anything. `file_names` are those of the alarm's evidence."""
    sentences = []
    if mark.is_of_baseline and mark.verdict == "wrong":
        sentences.append(
            "A mark leaves the baseline as it is; to quiet this sound, say that it is normal (`edgewarden normal`)."
        )
    if obstacle := why_nothing_is_learnt(mark, file_names):
        sentences.append(f"This mark teaches nothing: {obstacle}.")
    return " ".join(sentences)


def why_nothing_is_learnt(mark: Mark, file_names: Collection[str]) -> str | None:
    if not mark.alarm.get("evidence"):
        return "the device kept no evidence of this alarm"
    if not file_names:
        return "its evidence has expired, or is not stored yet; if the alarm is new, mark it again in a few seconds"
    if not any(name.endswith(_INPUT_SUFFIXES) for name in file_names):
        return "its sound was not kept; set keep_sound = true for the monitor"
    if not mark.application:
        return None
    return plugin_named(mark.application).why_not_learnt(cast(EventPayload, mark.alarm), mark.row_labels)


def _clear_of(alarm: EventPayload, events: Sequence[EventPayload]) -> EventPayload | None:
    """The event that ended an alarm. In older history, which has no alarm ids, that is the next clear."""
    for event in events[events.index(alarm) :]:
        is_later_clear = event["kind"] == "clear" and event["at_s"] > alarm["at_s"]
        if is_later_clear and ("alarm_id" not in alarm or alarm["alarm_id"] in event.get("alarm_ids", ())):
            return event
    return None


def _check_label_fits_verdict(command: MarkAlarm, normal: Sequence[str], faults: Sequence[str]) -> None:
    is_right = command.verdict == "right"
    contradicting = normal if is_right else faults
    if label_key(command.label or "") in map(label_key, contradicting):
        other = "wrong" if is_right else "right"
        raise InputError(f"an alarm is right if there was any fault, so one that was '{command.label}' is {other}")


def _named_label(command: MarkAlarm, known: Sequence[str]) -> str | None:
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


def _label_at_work(manifest: Manifest | None) -> str:
    return min(manifest.lasting_normal if manifest else (), key=is_idle, default=_NORMAL)
