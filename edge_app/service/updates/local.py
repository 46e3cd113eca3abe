"""`flash` and `rollback` on the board itself. A running device carries them out, and otherwise this process does."""

from collections.abc import Sequence

from edge_app.config.device import DeviceConfig, MonitorConfig
from edge_app.core.events import Payload
from edge_app.ipc import control_socket
from edge_app.service.updates.updater import Updater
from edge_app.system.state_lock import claim_state


def flash(
    data: bytes, name: str, config: DeviceConfig, monitors: Sequence[MonitorConfig], repurpose: bool = False
) -> bool:
    """Returns whether a running device has taken it."""
    return _request({"request": "flash", "name": name, "repurpose": repurpose}, data, config, monitors)[1]


def roll_back(config: DeviceConfig, monitors: Sequence[MonitorConfig], model: str | None = None) -> dict[str, str]:
    """Returns what each monitor goes back to."""
    return _request({"request": "rollback", "model": model}, b"", config, monitors)[0]


def carry_out(request: Payload, data: bytes, config: DeviceConfig, updater: Updater) -> Payload:
    monitors = [config.match_monitors(name)[0] for name in request["monitors"]]
    if request["request"] == "rollback":
        return updater.roll_back(monitors, request["model"])
    updater.flash(data, request["name"], monitors, downgrade=True, repurpose=request["repurpose"])
    return {}


def _request(
    request: Payload, data: bytes, config: DeviceConfig, monitors: Sequence[MonitorConfig]
) -> tuple[Payload, bool]:
    request = {**request, "monitors": [monitor.name for monitor in monitors]}
    if (answer := control_socket.ask(config.state_dir, request, data)) is not None:
        return answer, True
    with claim_state(config.state_dir):
        return carry_out(request, data, config, Updater(config, {})), False
