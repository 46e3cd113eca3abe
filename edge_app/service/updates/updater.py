"""What a bundle must pass before it gets a slot, whether it comes from the board's own shell or over MQTT."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.core.applications import application_of
from edge_app.core.payloads import UpdateOutcome
from edge_app.offline.dry_run import run_dry
from edge_app.service.updates.model_manager import ModelManager
from firmware.bundle import Bundle, unpack
from firmware.errors import FirmwareError
from firmware.slots import Slots
from hw.source import Block


class Updater:
    """One update at a time. A device that is not running has no model managers."""

    def __init__(self, config: DeviceConfig, managers: Mapping[str, ModelManager]) -> None:
        self._config = config
        self.managers = managers
        self._busy = threading.Lock()
        self.inputs: dict[str, Block] = {}  # one from each monitor's sensor

    def flash(
        self, data: bytes, name: str, monitors: Sequence[MonitorConfig], *, downgrade: bool, repurpose: bool = False
    ) -> None:
        with self._busy:
            keyring = self._config.keyring()
            keyring.check_intact()
            bundle = unpack(data, name, keyring.current)
            for monitor in monitors:
                self._check_fits(monitor, bundle)
                if current := self._config.slots(monitor).current():
                    _check_follows(bundle, current.bundle, monitor.name, downgrade, repurpose)
            fewest = min((monitor.threads for monitor in monitors if monitor.threads), default=None)
            threads = run_dry(bundle, fewest).threads
            for monitor in monitors:
                self._change(monitor, lambda slots: slots.install(bundle), "switched", threads)

    def roll_back(self, monitors: Sequence[MonitorConfig], model: str | None = None) -> dict[str, str]:
        """With `model`, only those monitors that have it. Returns what each goes back to."""
        with self._busy:
            self._config.keyring().check_intact()  # the earlier bundle's signature could not be checked
            versions = {}
            for monitor in monitors:
                slots = self._config.slots(monitor)
                if model and slots.has_never_held_a_model:
                    continue
                current = slots.load()
                if model in (None, current.bundle.manifest.model_version):
                    earlier = slots.fallback(current.slot).bundle
                    self._check_fits(monitor, earlier)
                    versions[monitor.name] = earlier.manifest.model_version
            for monitor in monitors:
                if monitor.name in versions:
                    self._change(monitor, Slots.roll_back, "restored")
            return versions

    def _check_fits(self, monitor: MonitorConfig, bundle: Bundle) -> None:
        self._config.check_may_run(monitor, bundle)
        if monitor.name in self.inputs:
            application_of(bundle).front_end(monitor).push(self.inputs[monitor.name])

    def _change(
        self, monitor: MonitorConfig, step: Callable[[Slots], None], outcome: UpdateOutcome, threads: int | None = None
    ) -> None:
        try:
            if manager := self.managers.get(monitor.name):
                manager.change(step, outcome, threads)
            else:
                step(self._config.slots(monitor))
        except OSError as error:
            raise FirmwareError(f"{self._config.state_dir}: cannot be written ({error.strerror})") from error


def _check_follows(bundle: Bundle, current: Bundle, monitor: str, downgrade: bool, repurpose: bool) -> None:
    new = bundle.manifest
    old = current.manifest
    if new.application != old.application:
        if not repurpose:
            raise FirmwareError(
                f"{bundle.name}: is a {new.application} model, and monitor '{monitor}' runs {old.application}; "
                "to change that, flash it on the device with --repurpose"
            )
    elif _released_at(new.model_version) < _released_at(old.model_version) and not downgrade:
        raise FirmwareError(
            f"{bundle.name}: version {new.model_version} is older than {old.model_version}, which monitor "
            f"'{monitor}' has; add --downgrade if you mean it"
        )


def _released_at(model_version: str) -> list[int]:
    """What follows the dash is a hash."""
    return [int(number) for number in re.findall(r"[0-9]{1,20}", model_version.partition("-")[0])]
