"""Pulls evidence from a device piece by piece, so that its alarms never wait behind it."""

import base64
import hashlib
import logging
import re
import time
import uuid

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from edge_app.core.events import Payload
from edge_app.service.outputs.mqtt.send_window import Window
from edgewarden.remote.session import Session, raise_if_refused
from hw.errors import InputError

_SUFFIXES = "wav|png|jpg|csv|json|mark|zip|baseline"
_MAX_FILE_BYTES = 256 << 20
# How long one piece is awaited, before it is asked for again
_FIRST_PATIENCE_S = 10.0
_LEAST_PATIENCE_S = 1.0
_GIVE_UP_S = 60.0  # without a piece
_PROGRESS_PERIOD_S = 10.0
log = logging.getLogger(__name__)


class _ListedFile(BaseModel):
    size_bytes: int = Field(ge=0, le=_MAX_FILE_BYTES)
    sha256: str


_LISTING = TypeAdapter(dict[str, _ListedFile])


class Download:
    """Fetches and checks one device's files. The session must subscribe to its topics `reply` and `evidence`."""

    def __init__(self, session: Session, device: str) -> None:
        self._session = session
        self._device = device
        self._window = Window()  # the asker's own link may be the slow one
        self._patience_s = _FIRST_PATIENCE_S
        self._has_had_a_piece = False

    def files(self, evidence_id: str, listing: object) -> dict[str, bytes]:
        """By name. `listing` is from the reply to the command `files`."""
        try:
            listed = _LISTING.validate_python(listing)
        except ValidationError as error:
            raise self._damaged() from error
        if not all(re.fullmatch(rf"{evidence_id}(\.\w+)?\.({_SUFFIXES})", name) for name in listed):
            raise InputError(f"{self._device}: answered with files that are not this evidence, so none was saved")
        return {name: self._file(name, each) for name, each in listed.items()}

    def _file(self, name: str, listed: _ListedFile) -> bytes:
        content = bytearray()
        logged_at_s = time.monotonic()
        while len(content) < listed.size_bytes:
            content += self._piece(name, len(content))
            if time.monotonic() - logged_at_s > _PROGRESS_PERIOD_S:
                logged_at_s = time.monotonic()
                log.info("%s: %d of %d bytes", name, len(content), listed.size_bytes)
        if hashlib.sha256(content).hexdigest() != listed.sha256:
            raise self._damaged()
        return bytes(content)

    def _piece(self, name: str, offset: int) -> bytes:
        """Asks again until it comes. A late answer to an earlier try is as good as any."""
        command_id = uuid.uuid4().hex[:8]
        started_s = time.monotonic()
        length = self._window.size_bytes
        command = {"command": "evidence", "id": command_id, "file": name, "offset": offset, "length": length}
        give_up_s = _GIVE_UP_S if self._has_had_a_piece else 3 * _FIRST_PATIENCE_S
        while (left_s := started_s + give_up_s - time.monotonic()) > 0:
            self._session.send(self._device, command)
            for _, payload, _ in self._session.messages(min(left_s, self._patience_s)):
                if payload.get("id") == command_id:
                    return self._take(payload, time.monotonic() - started_s)
            self._patience_s *= 2
        if self._has_had_a_piece:
            raise InputError(f"{self._device}: has stopped answering; see in `edgewarden watch` that it is online")
        raise InputError(
            f"{self._device}: has it, but nothing came; this login may not read its evidence topic, or it not write it"
        )

    def _take(self, payload: Payload, round_trip_s: float) -> bytes:
        raise_if_refused(self._device, payload)
        try:
            data = base64.b64decode(payload["data"], validate=True)
        except (KeyError, TypeError, ValueError) as error:
            raise self._damaged() from error
        if not data:
            raise self._damaged()
        self._window.confirmed(len(data), round_trip_s)
        patience_s = max(_LEAST_PATIENCE_S, 3 * round_trip_s, self._patience_s / 2)
        self._patience_s = min(patience_s, 2 * _FIRST_PATIENCE_S)
        self._has_had_a_piece = True
        return data

    def _damaged(self) -> InputError:
        return InputError(f"{self._device}: the evidence came damaged, or changed meanwhile; ask again")
