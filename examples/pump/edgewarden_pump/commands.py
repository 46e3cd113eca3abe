"""The pump's own MQTT command."""

from typing import Literal

from edge_app.core.commands import OwnCommand
from edge_app.core.events import Event, OwnKind
from edge_app.core.interfaces import Judge


class PumpCheck(OwnCommand):
    """Publish what the pump sounds like now, as a record for an inspection round."""

    command: Literal["pump_check"] = "pump_check"

    def apply(self, judge: Judge, at_s: float) -> list[Event]:
        label, confidence = judge.leader()
        return [Event(OwnKind("pump_check"), at_s, f"Checked by {self.by}.", label, confidence)]
