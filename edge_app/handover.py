"""A new model beside the running one, until it can take over without a moment going unwatched."""

from collections.abc import Sequence

from edge_app.events import Event
from edge_app.monitor import Monitor
from hw.source import Block


class Handover:
    def __init__(self, successor: Monitor, outcome: str) -> None:
        self.successor, self._outcome = successor, outcome

    def is_due(self, current: Monitor, blocks: Sequence[Block], now_s: float) -> bool:
        """Take the input that the current model has just decided on."""
        successor = self.successor
        if current.judge.is_amid_plate:
            return False
        # The alarm of a model that is being withdrawn may never end, and neither may one that the crew has shelved.
        if current.judge.alarm_labels and self._outcome == "switched" and current.annunciator.state != "shelved":
            for block in blocks:  # the window stays full, without the cost of a second network
                successor.front_end.push(block)
            return False
        successor.is_suppressed, successor.is_in_standby = current.is_suppressed, current.is_in_standby
        for _ in successor.feed(blocks, newest_only=True, now_s=now_s):
            pass
        return successor.health.is_working

    def complete(self, current: Monitor) -> list[Event]:
        successor, at_s = self.successor, self.successor.at_s
        successor.annunciator = current.annunciator
        successor.annunciator.is_restored = bool(current.annunciator.standing)  # it stands until the new one is sure
        message = f"Now running model {successor.manifest.model_version}{' again' * (self._outcome == 'restored')}."
        return [
            Event("update", at_s, message, details={"outcome": self._outcome}),
            *successor.health.take_over(current.health, at_s),
            *successor.follow_judge(successor.judge.standing_alarms(at_s), at_s),
        ]
