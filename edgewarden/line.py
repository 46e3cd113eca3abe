"""A person's line to one device, through the broker."""

import base64
import getpass
import re
import time
from collections.abc import Iterator, Sequence

from edge_app.clerk import EVIDENCE_PERIOD_S
from edge_app.commands import Command
from edge_app.events import Payload
from edge_app.settings import validate
from edgewarden.options import broker_of, device_name
from edgewarden.session import Message, Session
from hw.errors import InputError


class Line:
    def __init__(self, broker: str, device: str, topics: Sequence[str] = (), by: str | None = None) -> None:
        """`topics` are those of the device's to hear besides its replies."""
        settings, self._device = broker_of(broker), device_name(device)
        self._by = by or settings.username or getpass.getuser()
        self._session = Session(settings, [f"edgewarden/{device}/{topic}" for topic in ("reply", *topics)])
        self._fetched_at_s = -EVIDENCE_PERIOD_S

    def ask(self, command: Payload, answered_on: str = "reply") -> Payload:
        command = {key: value for key, value in command.items() if value is not None} | {"by": self._by}
        validate(Command, command, command["command"])
        return self._session.ask(self._device, command, answered_on)

    def evidence(self, evidence_id: str) -> dict[str, bytes]:
        """By file name. Needs the topic `evidence`."""
        time.sleep(max(0.0, self._fetched_at_s + EVIDENCE_PERIOD_S - time.monotonic()))
        answer = self.ask({"command": "evidence", "evidence": evidence_id}, "evidence")
        self._fetched_at_s = time.monotonic()
        try:
            files = {name: base64.b64decode(content, validate=True) for name, content in answer["files"].items()}
        except (KeyError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{self._device}: its answer is damaged; ask again") from error
        if not all(re.fullmatch(rf"{evidence_id}(\.\w+)?\.(wav|png|jpg|csv|json|mark|zip)", name) for name in files):
            raise InputError(f"{self._device}: answered with files that are not this evidence, so none was saved")
        return files

    def messages(self, for_s: float) -> Iterator[Message]:
        return self._session.messages(for_s)

    def close(self) -> None:
        self._session.close()
