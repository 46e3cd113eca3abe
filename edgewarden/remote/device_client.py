"""Sends a person's commands to one device, through the broker."""

import getpass
from collections.abc import Iterator, Sequence

from edge_app.config.broker import Broker
from edge_app.config.loading import validate
from edge_app.core.events import Payload
from edge_app.ipc.commands import command_types
from edgewarden.remote.download import Download
from edgewarden.remote.session import Message, Session


class DeviceClient:
    """Checks and sends commands, and waits for their replies."""

    def __init__(self, broker: Broker, device: str, topics: Sequence[str] = (), by: str | None = None) -> None:
        """`topics` are those of the device's to subscribe to besides its replies."""
        self._device = device
        self._by = by or broker.username or getpass.getuser()
        self._session = Session(broker, [f"edgewarden/{device}/{topic}" for topic in ("reply", *topics)])
        self._download = Download(self._session, device)

    def ask(self, command: Payload) -> Payload:
        """Fields that are None are left out. Raises InputError for a mistake, a refusal or silence."""
        fields = {key: value for key, value in command.items() if value is not None}
        fields["by"] = self._by
        name = fields["command"]
        validate(command_types()[name], fields, name)
        return self._session.ask(self._device, fields)

    def evidence(self, evidence_id: str) -> dict[str, bytes]:
        """By file name. Needs the topic `evidence`."""
        listing = self.ask({"command": "files", "evidence": evidence_id}).get("files")
        return self._download.files(evidence_id, listing)

    def marked(self, monitors: str) -> list[str]:
        """The ids of the evidence that has a mark."""
        ids: list[str] = []
        while True:
            reply = self.ask({"command": "marks", "monitor": monitors, "offset": len(ids)})
            ids += reply.get("marked", ())
            if not (reply.get("more") and reply.get("marked")):
                return list(dict.fromkeys(ids))

    def messages(self, for_s: float) -> Iterator[Message]:
        return self._session.messages(for_s)

    def close(self) -> None:
        self._session.close()
