"""From what a model finds to what the annunciator is told."""

from edge_app.core.annunciator import Annunciator
from edge_app.core.events import Event
from edge_app.core.interfaces import Judge
from edge_app.core.pipeline import Pipeline
from edge_app.core.trigger import same_alarm_for_s


class FindingsRelay:
    """Applies standby, suppression and the input check to what a judge finds, before the annunciator hears of it."""

    def __init__(self, annunciator: Annunciator) -> None:
        self._annunciator = annunciator
        self.has_held_back_items = False  # an item's alarm was held back, and is owed if the item is still there

    def pass_on(
        self, pipeline: Pipeline, judged: list[Event], at_s: float, now_s: float, *, may_raise: bool, may_clear: bool
    ) -> list[Event]:
        """After each decision. `judged` are the judge's events."""
        judge = pipeline.judge
        annunciator = self._annunciator
        may_raise = may_raise and not pipeline.is_deaf
        same_for_s = same_alarm_for_s(pipeline.rule)
        events = []
        if judge.counts_items and may_raise:
            events = self._pass_on_items(judge, judged, at_s, now_s)
        elif judge.counts_items:
            self.has_held_back_items |= _has_alarm(judged)
        elif judge.found and may_raise:
            events = annunciator.note_condition(judge.alarms(at_s)[0], judge.found[0], now_s, same_for_s)
        else:
            annunciator.note_decision(bool(judge.found), at_s, same_for_s)
        annunciator.note_levels(pipeline.fault_levels_db)
        if not (annunciator.standing and may_clear and pipeline.is_normal(at_s)):
            return events
        label, confidence = judge.leader()
        clear = Event("clear", at_s, f"'{annunciator.standing[0]}' has ended; now '{label}'.", confidence=confidence)
        clear = next((event for event in reversed(judged) if event.kind == "clear"), clear)
        return annunciator.end(clear, now_s, may_return=not judge.counts_items) + events

    def _pass_on_items(self, judge: Judge, judged: list[Event], at_s: float, now_s: float) -> list[Event]:
        if self.has_held_back_items and not _has_alarm(judged):
            judged = [*judged, *judge.alarms(at_s)]
        self.has_held_back_items = False
        events = []
        for event in judged:
            if event.kind == "alarm" and event.label:
                events += self._annunciator.note_item(event, event.label, now_s)
            elif event.kind != "clear":
                events.append(event)
            elif judge.found:  # the last item's alarm makes way for this one's
                events += self._annunciator.end(event, now_s)
        if judge.found and self._annunciator.standing:
            self._annunciator.show(judge.found)
        return events


def _has_alarm(events: list[Event]) -> bool:
    return any(event.kind == "alarm" for event in events)
