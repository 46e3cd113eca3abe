"""`flash` and `rollback` on the board itself. A running device carries them out, and otherwise this process does."""

from collections.abc import Sequence

from edge_app.config.device import DeviceConfig
from edge_app.config.monitor import MonitorConfig
from edge_app.ipc import control_socket
from edge_app.ipc.control_requests import Flash, RollBack
from edge_app.service.updates.updater import Updater
from edge_app.system.state_lock import claim_state


def flash(
    data: bytes, name: str, config: DeviceConfig, monitors: Sequence[MonitorConfig], repurpose: bool = False
) -> bool:
    """Returns whether a running device has taken it."""
    request = Flash(monitors=[monitor.name for monitor in monitors], name=name, repurpose=repurpose)
    if control_socket.ask(config.state_dir, request, data) is not None:
        return True
    _carry_out_alone(request, data, config)
    return False


def roll_back(config: DeviceConfig, monitors: Sequence[MonitorConfig], model: str | None = None) -> dict[str, str]:
    """Returns what each monitor goes back to."""
    request = RollBack(monitors=[monitor.name for monitor in monitors], model=model)
    answer = control_socket.ask(config.state_dir, request)
    return _carry_out_alone(request, b"", config) if answer is None else answer


def carry_out(request: Flash | RollBack, data: bytes, config: DeviceConfig, updater: Updater) -> dict[str, str]:
    monitors = [config.match_monitors(name)[0] for name in request.monitors]
    if isinstance(request, RollBack):
        return updater.roll_back(monitors, request.model)
    updater.flash(data, request.name, monitors, downgrade=True, repurpose=request.repurpose)
    return {}


def _carry_out_alone(request: Flash | RollBack, data: bytes, config: DeviceConfig) -> dict[str, str]:
    with claim_state(config.state_dir):
        return carry_out(request, data, config, Updater(config, {}))
