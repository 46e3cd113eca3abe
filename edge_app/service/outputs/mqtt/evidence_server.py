"""Answers requests for evidence: the list of its files, and one piece of a file at a time."""

import hashlib
import queue
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from edge_app.core.payloads import FileInfo
from edge_app.ipc.commands import ListFiles, ReadFile, acceptance, refusal
from edge_app.service.outputs.mqtt.publisher import Publisher
from edge_app.service.outputs.mqtt.send_window import MAX_BYTES
from hw.errors import InputError

_MAX_WAITING = 16
_GONE = "the device has no such evidence; it may have expired"


class EvidenceServer:
    """Reads on a thread of its own, so that a slow card holds up neither events nor commands."""

    def __init__(self, paths_by_name: Callable[[], Mapping[str, Path]]) -> None:
        self._paths_by_name = paths_by_name
        self._requests: queue.Queue[ListFiles | ReadFile] = queue.Queue(_MAX_WAITING)
        self._last_path = Path()

    def start(self, publisher: Publisher) -> None:
        threading.Thread(target=self._work, args=(publisher,), name="evidence", daemon=True).start()

    def ask(self, command: ListFiles | ReadFile) -> None:
        try:
            self._requests.put_nowait(command)
        except queue.Full:
            raise InputError("too many requests for evidence wait already; ask again") from None

    def _work(self, publisher: Publisher) -> None:
        while True:
            command = self._requests.get()
            try:
                if isinstance(command, ListFiles):
                    publisher.reply(acceptance(command.id, {"files": self._listing(command.evidence)}))
                else:
                    publisher.send_piece(command.id, command.offset, self._read(command))
            except InputError as error:
                publisher.reply(refusal(command.id, str(error)))
            except OSError as error:
                publisher.reply(refusal(command.id, f"the evidence cannot be read ({error.strerror})"))

    def _listing(self, evidence_id: str) -> dict[str, FileInfo]:
        listing: dict[str, FileInfo] = {}
        for name, path in self._paths_by_name().items():
            if name.startswith(f"{evidence_id}."):
                content = path.read_bytes()
                listing[name] = {"size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        if not listing:
            raise InputError(_GONE)
        return listing

    def _read(self, command: ReadFile) -> bytes:
        if command.file != self._last_path.name:
            path = self._paths_by_name().get(command.file)
            if path is None:
                raise InputError(_GONE)
            self._last_path = path
        with self._last_path.open("rb") as file:
            file.seek(command.offset)
            return file.read(min(command.length or MAX_BYTES, MAX_BYTES))
