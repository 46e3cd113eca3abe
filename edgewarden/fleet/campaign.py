"""Sees one change through on many devices."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from edgewarden.fleet.broker_client import BrokerClient
from edgewarden.fleet.reports import MonitorReport, Report, Standing, complaint, model_standing
from firmware.manifest import Manifest

UNDER_WAY = ("offered", "receiving", "testing", "waiting")


class Campaign(Protocol):
    stopped_by: str

    def advance(self) -> dict[str, Standing]:
        """Act on what the devices have said, and give each one's standing."""


class Broadcast:
    """One command for all the devices at once."""

    stopped_by = ""

    def __init__(self, client: BrokerClient, sequences: dict[str, int], effect: Callable[[Report], Standing]) -> None:
        self._client, self._sequences, self._effect = client, sequences, effect

    def advance(self) -> dict[str, Standing]:
        return {device: self._standing(device, sequence) for device, sequence in self._sequences.items()}

    def _standing(self, device: str, sequence: int) -> Standing:
        standing = (report := self._client.reports[device]).standing_of(sequence)
        if standing.stage == "offered" and not self._client.is_online(device):
            return _away(self._client, device)
        return self._effect(report) if standing.stage == "done" else standing


@dataclass(frozen=True)
class Terms:
    monitor: str
    first: int  # how many devices must see the model through its probation before the rest get it
    downgrade: bool
    more_alarms: bool


class Rollout:
    def __init__(
        self, client: BrokerClient, data: bytes, manifest: Manifest, devices: Sequence[str], terms: Terms
    ) -> None:
        self._client, self._data, self._terms, self._devices = client, data, terms, devices
        self._model, self._application = manifest.model_version, manifest.application
        self._subject = f"flash {self._application} {terms.monitor}"
        self._sequences: dict[str, int] = {}
        # Those of an earlier attempt count, for the model and against it.
        self._first = [device for device in devices if self._has_it(device)]
        self._seen_online: set[str] = set()
        self._is_open = len(devices) <= terms.first or not terms.first
        self.stopped_by = ""

    def advance(self) -> dict[str, Standing]:
        self._seen_online.update(filter(self._client.is_online, self._devices))
        standings = {device: self._standing(device) for device in self._devices}
        self.stopped_by = self._objection(standings)
        if self.stopped_by:
            self._withdraw([device for device in self._sequences if standings[device].stage in (*UNDER_WAY, "offline")])
            return standings
        hopeful = [device for device in self._first if standings[device].stage != "refused"]
        self._is_open |= sum(standings[device].stage == "done" for device in hopeful) >= self._terms.first
        rest = [device for device in self._devices if device not in self._sequences]
        if not self._is_open:
            # A monitor that is unwell would say little about the model.
            online = [device for device in rest if self._client.is_online(device) and device not in self._first]
            online.sort(key=lambda device: self._client.statuses[device].get("health") != "ok")
            self._first += online[: max(0, self._terms.first - len(hopeful))]
            self._is_open = not set(rest) - set(self._first)
            rest = [device for device in rest if device in self._first]
        self._offer(rest)
        return standings | dict.fromkeys(rest, Standing("offered"))

    def _objection(self, standings: dict[str, Standing]) -> str:
        for device, (stage, detail) in standings.items():
            if stage == "reverted":
                return f"{device} went back to its earlier model, since {detail}"
            if stage == "noisy":
                return f"{device} does far worse with it: {detail}"
        if not self._is_open:
            refusals = [(device, detail) for device, (stage, detail) in standings.items() if stage == "refused"]
            if len(refusals) >= self._terms.first:
                return f"the first devices refused it. {refusals[0][0]}: {refusals[0][1]}"
        switched = [device for device, standing in standings.items() if standing.stage in ("probation", "done")]
        together = self._complaint([monitor for device in switched for monitor in self._monitors(device)])
        return together and f"together, the devices do far worse with it: {together}"

    def _standing(self, device: str) -> Standing:
        if device not in self._sequences:
            standing = Standing("done" if device in self._first else "queued")
        else:
            standing = self._client.reports[device].standing_of(self._sequences[device])
        if standing.stage == "done":
            standing = model_standing(self._monitors(device), self._model)
            if standing.stage in ("probation", "done") and device in self._first:
                worst = next(filter(None, (self._complaint([each]) for each in self._monitors(device))), "")
                standing = Standing("noisy", worst) if worst else standing
        if self._client.is_online(device) or standing.stage not in UNDER_WAY:
            return standing
        if device in self._seen_online:
            return Standing(standing.stage, f"{standing.detail} (connection lost)".strip())
        return _away(self._client, device)

    def _complaint(self, monitors: list[MonitorReport]) -> str:
        return "" if self._terms.more_alarms else complaint(monitors)

    def _monitors(self, device: str) -> list[MonitorReport]:
        return self._client.reports[device].matching(self._terms.monitor, self._application)

    def _has_it(self, device: str) -> bool:
        return model_standing(self._monitors(device), self._model).stage != "reverted"

    def _offer(self, devices: Sequence[str]) -> None:
        if not devices:
            return
        self._client.store(self._data)  # each time, since another engineer's rollout clears what nobody waits for
        bundle = {"sha256": hashlib.sha256(self._data).hexdigest(), "size_bytes": len(self._data)}
        terms = {"application": self._application, "monitor": self._terms.monitor, "downgrade": self._terms.downgrade}
        for device in devices:
            self._sequences[device] = self._client.send(device, self._subject, command="flash", **bundle, **terms)

    def _withdraw(self, devices: Sequence[str]) -> None:
        """A signed rollback, since an offer that was only cleared could be sent again by anyone who had seen it."""
        for device in devices:
            self._client.send(device, self._subject, command="rollback", monitor=self._terms.monitor, model=self._model)


def _away(client: BrokerClient, device: str) -> Standing:
    return Standing("offline", "" if device in client.statuses else "the broker has never seen it; check the name")
