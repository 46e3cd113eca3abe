"""What the service asks of each way in which it tells the world about the monitors."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from edge_app.ipc.messages import MetricsReport, StateReport


class OutputStatus(NamedTuple):
    """How an output is doing."""

    is_busy: bool = False  # it has something under way, and wants its next turn within milliseconds
    health_flags: Mapping[str, bool] = {}  # whether each of its causes of ill health holds


class Output(Protocol):
    """Its methods run on the service's loop, so none may wait for the network.

    Events are not pushed to it. An output that must lose none reads them from its own `Cursor` in the outbox, and any
    other from the history. Commands come in through a `CommandIntake`.
    """

    def take(self, report: StateReport | MetricsReport) -> None:
        """A monitor's newest state or metrics. An output that answers polls reads them from the state cache instead."""

    def tend(self, now_s: float) -> OutputStatus:
        """Called on every turn of the loop, once the new events have been stored."""

    def close(self) -> None:
        """Send what still can be, within a few seconds."""
