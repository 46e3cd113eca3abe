"""The stored baselines, for commands on the board. They work whether or not the device is running."""

from edge_app.config.device import DeviceConfig
from edge_app.core.baseline.record import Baseline
from edge_app.core.listener import listener_for
from edge_app.core.payloads import BaselineReport
from edge_app.ipc import control_socket
from edge_app.ipc.control_requests import RestoreBaseline
from edge_app.service.baselines import describe_baseline
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.system.state_lock import claim_state
from hw.errors import InputError


def reports(config: DeviceConfig, pattern: str) -> dict[str, BaselineReport]:
    return {name: describe_baseline(baseline) for name, baseline in _load(config, pattern).items()}


def stored(config: DeviceConfig, pattern: str) -> Baseline:
    name = config.one_monitor(pattern).name
    baseline = _load(config, name)[name]
    if baseline is None:
        raise InputError(f"monitor '{name}' has no baseline; have it learn one")
    return baseline


def restore(config: DeviceConfig, pattern: str, baseline: Baseline, file_name: str, by: str) -> None:
    """A running device carries it out, and otherwise this process does."""
    monitor = config.one_monitor(pattern)
    if listener_for(monitor, monitor.source) is None:
        raise InputError(f"monitor '{monitor.name}' has no microphone, and a baseline is of sound")
    request = RestoreBaseline(monitor=monitor.name, name=file_name, by=by)
    if control_socket.ask(config.state_dir, request, baseline.to_bytes()) is None:
        with claim_state(config.state_dir):
            StoredBaseline(config.state_dir, monitor.name).save(baseline)


def confirm(config: DeviceConfig, pattern: str, by: str) -> list[str]:
    """On a device that is not running. Returns the monitors whose baselines were provisional."""
    with claim_state(config.state_dir):
        baselines = {name: baseline for name, baseline in _load(config, pattern).items() if baseline}
        if not baselines:
            raise InputError("there is no baseline to confirm yet; have the monitor learn")
        names = [name for name, baseline in baselines.items() if not baseline.is_confirmed]
        for name in names:
            StoredBaseline(config.state_dir, name).save(baselines[name].changed(is_confirmed=True, by=by))
    return names


def _load(config: DeviceConfig, pattern: str) -> dict[str, Baseline | None]:
    names = [monitor.name for monitor in config.match_monitors(pattern)]
    return {name: StoredBaseline(config.state_dir, name).load().baseline for name in names}
