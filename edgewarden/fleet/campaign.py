"""One change to many devices, such as a rollback or a new key."""

from collections.abc import Callable
from typing import Protocol

from edgewarden.fleet.broker_client import BrokerClient
from edgewarden.fleet.reports import Progress, Report

UNDER_WAY = ("offered", "receiving", "testing", "waiting")


class Campaign(Protocol):
    """A change that is followed until every device has dealt with it."""

    stopped_by: str  # why it has been given up; empty while it has not

    def advance(self) -> dict[str, Progress]:
        """Act on what the devices have reported, and give each one's progress."""


class Broadcast:
    """One command for all the devices at once."""

    stopped_by = ""

    def __init__(self, client: BrokerClient, sequences: dict[str, int], effect: Callable[[Report], Progress]) -> None:
        """`sequences` are those of the commands sent. `effect` judges a device that has carried its command out."""
        self._client = client
        self._sequences = sequences
        self._effect = effect

    def advance(self) -> dict[str, Progress]:
        return {device: self._progress(device, sequence) for device, sequence in self._sequences.items()}

    def _progress(self, device: str, sequence: int) -> Progress:
        report = self._client.reports[device]
        progress = report.progress_of(sequence)
        if progress.stage == "offered" and not self._client.is_online(device):
            return offline_progress(self._client, device)
        return self._effect(report) if progress.stage == "done" else progress


def offline_progress(client: BrokerClient, device: str) -> Progress:
    return Progress("offline", "" if device in client.statuses else "the broker has never seen it; check the name")
