"""A new model for many devices: a few canaries try it before the rest are offered it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from edgewarden.fleet.broker_client import BrokerClient
from edgewarden.fleet.campaign import UNDER_WAY, offline_progress
from edgewarden.fleet.regression import regression
from edgewarden.fleet.reports import MonitorReport, Progress, model_progress
from firmware.manifest import Manifest

_SWITCHED = ("probation", "done")


@dataclass(frozen=True)
class RolloutOptions:
    """The options of `flash` for a fleet."""

    monitor: str
    first: int  # how many canaries must see the model through its probation before the rest get it
    downgrade: bool
    more_alarms: bool


class Rollout:
    """A campaign that stops, and withdraws its open offers, once the model fails or alarms far more."""

    def __init__(
        self, client: BrokerClient, data: bytes, manifest: Manifest, devices: Sequence[str], options: RolloutOptions
    ) -> None:
        self.stopped_by = ""
        self._client = client
        self._data = data
        self._options = options
        self._devices = devices
        self._model = manifest.model_version
        self._application = manifest.application
        self._subject = f"flash {self._application} {options.monitor}"
        self._sequences: dict[str, int] = {}  # of the offers, by device
        # Those of an earlier attempt count, for the model and against it.
        self._canaries = [device for device in devices if self._has_got_model(device)]
        self._seen_online: set[str] = set()
        self._is_open_to_all = len(devices) <= options.first or not options.first

    def advance(self) -> dict[str, Progress]:
        self._seen_online.update(filter(self._client.is_online, self._devices))
        progress = {device: self._progress(device) for device in self._devices}
        self.stopped_by = self._reason_to_stop(progress)
        if self.stopped_by:
            self._withdraw([device for device in self._sequences if progress[device].stage in (*UNDER_WAY, "offline")])
            return progress
        due = self._choose_next(progress)
        self._offer(due)
        return progress | dict.fromkeys(due, Progress("offered"))

    def _choose_next(self, progress: dict[str, Progress]) -> list[str]:
        """The devices that are now due an offer. A canary that has refused the model is replaced."""
        canary_stages = [progress[device].stage for device in self._canaries]
        if canary_stages.count("done") >= self._options.first:
            self._is_open_to_all = True
        rest = [device for device in self._devices if device not in self._sequences]
        if self._is_open_to_all:
            return rest
        candidates = [device for device in rest if self._client.is_online(device) and device not in self._canaries]
        # A monitor in bad health would say little about the model.
        candidates.sort(key=lambda device: self._client.statuses[device].get("health") != "ok")
        missing_count = self._options.first - sum(stage != "refused" for stage in canary_stages)
        self._canaries += candidates[: max(0, missing_count)]
        self._is_open_to_all = set(rest) <= set(self._canaries)
        return [device for device in rest if device in self._canaries]

    def _reason_to_stop(self, progress: dict[str, Progress]) -> str:
        for device, (stage, detail) in progress.items():
            if stage == "reverted":
                return f"{device} went back to its earlier model, since {detail}"
            if stage == "noisy":
                return f"{device} does far worse with it: {detail}"
        refusing = [device for device in progress if progress[device].stage == "refused"]
        if not self._is_open_to_all and len(refusing) >= self._options.first:
            return f"the first devices refused it. {refusing[0]}: {progress[refusing[0]].detail}"
        switched = [device for device in progress if progress[device].stage in _SWITCHED]
        together = self._regression([monitor for device in switched for monitor in self._monitors(device)])
        return f"together, the devices do far worse with it: {together}" if together else ""

    def _progress(self, device: str) -> Progress:
        progress = self._reported_progress(device)
        if self._client.is_online(device) or progress.stage not in UNDER_WAY:
            return progress
        if device in self._seen_online:
            return Progress(progress.stage, f"{progress.detail} (connection lost)".strip())
        return offline_progress(self._client, device)

    def _reported_progress(self, device: str) -> Progress:
        if device in self._sequences:
            progress = self._client.reports[device].progress_of(self._sequences[device])
            if progress.stage != "done":
                return progress
        elif device not in self._canaries:
            return Progress("queued")
        monitors = self._monitors(device)
        progress = model_progress(monitors, self._model)
        if progress.stage in _SWITCHED and device in self._canaries:
            for monitor in monitors:
                if found := self._regression([monitor]):
                    return Progress("noisy", found)
        return progress

    def _regression(self, monitors: list[MonitorReport]) -> str:
        return "" if self._options.more_alarms else regression(monitors)

    def _monitors(self, device: str) -> list[MonitorReport]:
        return self._client.reports[device].matching(self._options.monitor, self._application)

    def _has_got_model(self, device: str) -> bool:
        """A device that never got it shows the same stage as one that went back."""
        return model_progress(self._monitors(device), self._model).stage != "reverted"

    def _offer(self, devices: Sequence[str]) -> None:
        if not devices:
            return
        self._client.store(self._data)  # each time, since another engineer's rollout clears what nobody waits for
        fields = {
            "command": "flash",
            "sha256": hashlib.sha256(self._data).hexdigest(),
            "size_bytes": len(self._data),
            "application": self._application,
            "monitor": self._options.monitor,
            "downgrade": self._options.downgrade,
        }
        for device in devices:
            self._sequences[device] = self._client.send(device, self._subject, **fields)

    def _withdraw(self, devices: Sequence[str]) -> None:
        """A signed rollback, since an offer that was only cleared could be sent again by anyone who had seen it."""
        fields = {"command": "rollback", "monitor": self._options.monitor, "model": self._model}
        for device in devices:
            self._client.send(device, self._subject, **fields)
