"""Sends a person's commands to the device on this board, through its control socket."""

import json

from edge_app.config.device import DeviceConfig
from edge_app.core.events import Payload
from edge_app.ipc import control_requests, control_socket
from hw.errors import InputError


class BoardClient:
    """Asks as a `DeviceClient` does."""

    def __init__(self, config: DeviceConfig, by: str) -> None:
        self.config = config
        self._by = by

    @property
    def is_running(self) -> bool:
        return control_socket.ask(self.config.state_dir, control_requests.Status()) is not None

    def ask(self, command: Payload) -> Payload:
        """Raises InputError for a refusal, or if the device is not running."""
        config = self.config
        content = json.dumps({**command, "by": self._by}).encode()
        reply = control_socket.ask(config.state_dir, control_requests.CarryOut(), content)
        if reply is None:
            raise InputError(f"{config.device} is not running; start it first")
        if not reply["ok"]:
            raise InputError(f"{config.device}: {reply['error']}")
        return reply

    def close(self) -> None:
        """It keeps no connection."""
