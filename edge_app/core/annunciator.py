"""An alarm's life, after ISA-18.2. This is the only place that knows whether an alarm stands."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from edge_app.core.alarm_memory import Memory
from edge_app.core.events import Event
from edge_app.core.payloads import AlarmState, Priority
from edge_app.core.site import DEFAULT_SITE, Site

MAX_LISTED_IDS = 100  # items may follow one another for hours
_STORED_EVERY_S = 3.0


class Annunciator:
    """Raises, clears, acknowledges and shelves one monitor's alarm.

    `at_s` is a position in the input, and `now_s` the time by which durations are measured.

               note_condition, note_item               end                     tick
    no alarm ---------------------------> standing <------------> just ended --------> no alarm
                                               note_condition: a flicker
    """

    def __init__(self, latches: bool, memory: Memory | None = None, site: Site = DEFAULT_SITE) -> None:
        """`site` gives alarms their priority and their advice."""
        self._latches = latches
        self._site = site
        self.memory = memory or Memory()  # replaced at each change, so that a caller can tell when to store it
        if self.memory.standing and not self.memory.alarm_ids:  # format 1 stored none
            self._change(alarm_ids=[uuid.uuid4().hex])
        self._announced = set(self.memory.standing)  # since the newest onset
        self._same_until_s = math.inf if self.memory.standing else -math.inf  # a fault until then is no new onset
        self._is_flickering = False
        self._owed_until_s = -math.inf

    @property
    def standing(self) -> list[str]:
        return self.memory.standing

    @property
    def shown(self) -> list[str]:
        """The labels whose pins are active."""
        return self.standing or (self.memory.unacknowledged if self._latches else [])

    def shown_without(self, label: str) -> list[str]:
        """As `shown`, if this label had never been announced."""
        standing = [each for each in self.standing if each != label]
        return standing or [each for each in self.memory.unacknowledged if self._latches and each != label]

    @property
    def state(self) -> AlarmState:
        if self.memory.shelved_until_s is not None:
            return "shelved"
        if self.standing:
            return "unacknowledged" if self.memory.unacknowledged else "acknowledged"
        if not self.memory.unacknowledged:
            return "normal"
        return "latched" if self._latches else "returned"

    def note_condition(self, alarm: Event, label: str, now_s: float, same_for_s: float) -> list[Event]:
        """A condition is heard now. It is the same alarm if it was last heard less than `same_for_s` ago."""
        is_onset = alarm.at_s >= self._same_until_s
        self._same_until_s = alarm.at_s + same_for_s
        events = []
        if is_onset:
            self._announced = set()
            self._is_flickering = False
        if label not in self._announced:
            events = self._announce(alarm, label, now_s, is_onset or not self.standing)
        elif not self.standing and not self._is_flickering:
            self._is_flickering = True
            message = f"'{label}' is back, and counts as the same alarm until it has stayed away."
            flicker = Event("flicker", alarm.at_s, message, label, alarm_id=self.memory.alarm_ids[0])
            events = [replace(flicker, priority=self.priority_of([label]))]
        self.show([label])
        return events

    def note_decision(self, is_heard: bool, at_s: float, same_for_s: float) -> None:
        """A decision that raises nothing. It can only keep the newest onset going, or start its time after a start."""
        if at_s < self._same_until_s and (is_heard or self._same_until_s == math.inf):
            self._same_until_s = at_s + same_for_s

    def note_item(self, alarm: Event, label: str, now_s: float) -> list[Event]:
        """An alarm about an item, which is always an onset of its own."""
        events = self._announce(alarm, label, now_s, is_onset=True)
        self.show(self.standing or [label])
        return events

    def note_departure(self, alarm: Event, label: str, now_s: float) -> list[Event]:
        """An alarm of the baseline's. It never flickers, and any named fault after it is an onset of its own."""
        events = self._announce(alarm, label, now_s, is_onset=True)
        self._same_until_s = -math.inf
        self._is_flickering = False
        self.show([label])
        return events

    def note_growth(self, worse: Event) -> Event:
        """The event, as one about the alarm that stands."""
        return self._about_newest(worse)

    def show(self, labels: Sequence[str]) -> None:
        """Which of the announced faults are there now."""
        if labels != self.standing:
            self._change(standing=list(labels), owed_clear=None)

    def note_levels(self, fault_levels_db: list[float]) -> None:
        if fault_levels_db and self.standing and not self.memory.fault_levels_db:
            self._change(fault_levels_db=fault_levels_db)

    def end(self, clear: Event, now_s: float, may_return: bool = False) -> list[Event]:
        """With `may_return`, a fault that comes back soon is the same alarm."""
        if not self.standing:
            return []
        self._change(standing=[], owed_clear=self.standing[0], stood_s=self._stood_s(now_s))
        if not may_return:
            self._same_until_s = -math.inf
        elif self._is_flickering and clear.at_s < self._same_until_s:
            self._owed_until_s = now_s + self._same_until_s - clear.at_s
            return []
        return self._send_owed_clear(clear)

    def tick(self, at_s: float, now_s: float) -> list[Event]:
        events = []
        if self.memory.owed_clear and now_s >= self._owed_until_s:
            self._same_until_s = -math.inf
            events += self._send_owed_clear(Event("clear", at_s, ""))
        # Ever more seldom, so that a power cut takes at most a tenth from a long alarm's duration.
        if self.standing and self._stood_s(now_s) > 1.1 * self.memory.stood_s + _STORED_EVERY_S:
            self._change(stood_s=self._stood_s(now_s))
        if self.memory.shelved_until_s is not None and now_s >= self.memory.shelved_until_s:
            events += self.unshelve(at_s)
        return events

    def acknowledge(self, at_s: float, by: str, time: str) -> list[Event]:
        labels = self.memory.unacknowledged
        ids = self.memory.unacknowledged_ids or self.memory.alarm_ids
        if not labels:
            return []
        self._change(unacknowledged=[], unacknowledged_ids=[], acknowledged_by=by, acknowledged_at=time)
        details = {"by": by, "alarm_ids": ids}
        ack = Event("ack", at_s, f"Acknowledged by {by}.", labels[-1], details=details, alarm_id=_last(ids))
        return [replace(ack, priority=self.priority_of(labels))]

    def shelve(self, at_s: float, now_s: float, seconds: float, by: str) -> list[Event]:
        self._change(shelved_until_s=now_s + seconds)
        message = f"The horn is off for {seconds / 60:.3g} minutes, as {by} asked."
        return [self._about_newest(Event("shelve", at_s, message, details={"by": by, "seconds": seconds}))]

    def unshelve(self, at_s: float, by: str | None = None) -> list[Event]:
        """Without `by`, its time has run out."""
        if self.memory.shelved_until_s is None:
            return []
        self._change(shelved_until_s=None)
        message = "The horn is on again."
        cause = "ended" if by else "limit"
        return [self._about_newest(Event("unshelve", at_s, message, cause=cause, details={"by": by}))]

    def reset(self, at_s: float, now_s: float, by: str) -> list[Event]:
        reset = self._about_newest(Event("reset", at_s, f"Reset by {by}.", details={"by": by}))
        clear = Event("clear", at_s, "The alarm was reset.")
        events = [*self._send_owed_clear(clear), *self.end(clear, now_s), *self.unshelve(at_s, by), reset]
        self.memory = Memory()
        self._same_until_s = -math.inf
        return events

    @property
    def alarm_id(self) -> str | None:
        """Of the newest alarm that stands, or waits to be acknowledged."""
        return _last(self.memory.alarm_ids if self.standing else self.memory.unacknowledged_ids)

    def priority_of(self, labels: Sequence[str]) -> Priority | None:
        """The highest with which these were announced. Format 1 stored none."""
        priorities = [self.memory.priorities.get(label, self._site.priority) for label in labels]
        return max(priorities, key=get_args(Priority).index, default=None)

    def _about_newest(self, event: Event) -> Event:
        priority = self.priority_of(self.standing or self.memory.unacknowledged)
        return replace(event, alarm_id=self.alarm_id, priority=priority)

    def _announce(self, alarm: Event, label: str, now_s: float, is_onset: bool) -> list[Event]:
        alarm = self._site.customize(alarm, label)
        events = self._send_owed_clear(Event("clear", alarm.at_s, ""))
        if not self.standing:
            self._change(alarm_ids=[], onset_s=now_s, fault_levels_db=[])
        event_id = uuid.uuid4().hex
        memory = self.memory
        alarm_id = event_id if is_onset else memory.alarm_ids[-1]
        self._announced.add(label)
        self._change(
            alarm_ids=_with(memory.alarm_ids, alarm_id),
            unacknowledged_ids=_with(memory.unacknowledged_ids, alarm_id),
            unacknowledged=_with(memory.unacknowledged, label),
            priorities={**memory.priorities, label: alarm.priority},
            acknowledged_by=None,
            acknowledged_at=None,
            stood_s=self._stood_s(now_s),
        )
        details = {**alarm.details, "shelved": True} if self.state == "shelved" else alarm.details
        return [*events, replace(alarm, details=details, id=event_id, alarm_id=alarm_id)]

    def _send_owed_clear(self, clear: Event) -> list[Event]:
        label = self.memory.owed_clear
        ids = self.memory.alarm_ids
        if label is None:
            return []
        self._change(owed_clear=None)
        details = {**clear.details, "alarm_ids": ids, "duration_s": round(self.memory.stood_s, 3)}
        message = clear.message or f"'{label}' has ended."
        priority = self.priority_of([label])
        return [replace(clear, message=message, label=label, details=details, alarm_id=ids[0], priority=priority)]

    def _stood_s(self, now_s: float) -> float:
        return 0.0 if self.memory.onset_s is None else max(0.0, now_s - self.memory.onset_s)

    def _change(self, **changes: object) -> None:
        self.memory = self.memory.model_copy(update=changes)


def _with(listed: list[str], added: str) -> list[str]:
    """Beyond the limit, the first and the newest are kept."""
    if added in listed:
        return listed
    return [*listed[:1], *listed[1:][2 - MAX_LISTED_IDS :], added]


def _last(listed: list[str]) -> str | None:
    return listed[-1] if listed else None
