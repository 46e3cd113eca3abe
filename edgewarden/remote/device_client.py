"""A person's line to one device, through the broker."""

import getpass
from collections.abc import Iterator, Sequence

from edge_app.config.loading import validate
from edge_app.core.commands import Command
from edge_app.core.events import Payload
from edgewarden.commands.options import broker_of, device_name
from edgewarden.remote.download import Download
from edgewarden.remote.session import Message, Session


class DeviceClient:
    def __init__(self, broker: str, device: str, topics: Sequence[str] = (), by: str | None = None) -> None:
        """`topics` are those of the device's to hear besides its replies."""
        settings, self._device = broker_of(broker), device_name(device)
        self._by = by or settings.username or getpass.getuser()
        self._session = Session(settings, [f"edgewarden/{device}/{topic}" for topic in ("reply", *topics)])
        self._download = Download(self._session, self._device)

    def ask(self, command: Payload) -> Payload:
        command = {key: value for key, value in command.items() if value is not None} | {"by": self._by}
        validate(Command, command, command["command"])
        return self._session.ask(self._device, command)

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
