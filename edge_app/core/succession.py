"""A new model that runs beside the old one, until it can take over with no moment unwatched."""

from collections.abc import Sequence
from typing import NamedTuple

from edge_app.core.events import Event
from edge_app.core.payloads import UpdateOutcome
from edge_app.core.pipeline import Pipeline
from edge_app.core.presence import LIKE_REST, Circumstances
from hw.source import Block


class Successor(NamedTuple):
    """A model that has been offered to a monitor."""

    pipeline: Pipeline
    outcome: UpdateOutcome

    def is_ready(self, blocks: Sequence[Block], circumstances: Circumstances, is_amid_alarm: bool) -> bool:
        """Give it the input that the monitor has just been fed."""
        windows = [window for block in blocks for window in self.pipeline.push(block)]
        if is_amid_alarm and self.outcome == "switched":  # the alarm of a model that is withdrawn may never end
            return False
        if circumstances.is_in_standby and self.pipeline.flaw in ("", *LIKE_REST):
            return True
        if not windows or windows[-1].cause:
            return False
        self.pipeline.decide(windows[-1], circumstances)
        return True

    def update_event(self, at_s: float) -> Event:
        again = " again" if self.outcome == "restored" else ""
        message = f"Now running model {self.pipeline.manifest.model_version}{again}."
        return Event("update", at_s, message, details={"outcome": self.outcome})
