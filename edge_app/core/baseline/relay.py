"""From what the baseline finds to what the annunciator and health are told."""

from edge_app.core.annunciator import Annunciator
from edge_app.core.baseline.diagnosis import SENSOR_FINDINGS
from edge_app.core.baseline.observer import Observation
from edge_app.core.baseline.situation import Situation
from edge_app.core.baseline.watch import BaselineWatch
from edge_app.core.events import Event
from edge_app.core.health import Health
from firmware.manifest import UNUSUAL


class BaselineRelay:
    """Raises and clears `unusual`, which gives way to any named fault."""

    def __init__(self, watch: BaselineWatch, annunciator: Annunciator, health: Health) -> None:
        self._watch = watch
        self._annunciator = annunciator
        self._health = health

    @property
    def holds_alarm(self) -> bool:
        """Whether the alarm that stands must go on, whatever the model says."""
        if self._annunciator.standing == [UNUSUAL] and self._watch.is_unusual:
            return True
        return self._watch.holds_named_alarm

    def pass_on(self, observation: Observation, situation: Situation, now_s: float, is_own_label: bool) -> list[Event]:
        """`is_own_label` is false if the model has a fault `unusual` too, and so a say in when that ends."""
        watch = self._watch
        annunciator = self._annunciator
        at_s = observation.at_s
        events = [
            annunciator.note_growth(event) if event.kind == "worse" else event
            for event in watch.take(observation, situation)
        ]
        events += self._health.note_one_of(SENSOR_FINDINGS, watch.sensor_cause, at_s)
        if situation.is_paused:
            return events
        if watch.is_unusual and watch.finding == "unusual" and not annunciator.standing:
            return events + annunciator.note_departure(watch.alarm(at_s), UNUSUAL, now_s)
        has_ended = watch.finding in ("normal", "rest") and not watch.is_unusual
        if has_ended and is_own_label and annunciator.standing == [UNUSUAL]:
            now = "normal again" if watch.finding == "normal" else "that of a machine at rest"
            events += annunciator.end(Event("clear", at_s, f"'{UNUSUAL}' has ended; the sound is {now}."), now_s)
        return events
