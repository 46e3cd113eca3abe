"""The latest events, for the console and for marking alarms. The outbox forgets what the broker has taken."""

import json
import logging
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from edge_app.events import Payload

KEPT_EVENTS = 2000
_FILE_BYTES = 2 << 20  # of each of two
log = logging.getLogger(__name__)


class History:
    """Lines are appended without a sync: a power cut may cost the last of them, and the card is spared."""

    def __init__(self, state_dir: Path) -> None:
        self._path, self._earlier_path = state_dir / "history.jsonl", state_dir / "history.earlier.jsonl"
        self._lock = threading.Lock()
        self._lines: deque[bytes] = deque(maxlen=KEPT_EVENTS)  # a tenth of the memory that they take as objects
        self._is_failing = False
        for path in (self._earlier_path, self._path):
            with suppress(OSError):
                self._lines.extend(filter(_is_event, path.read_bytes().splitlines()))

    def add(self, event: Payload) -> None:
        line = json.dumps({key: value for key, value in event.items() if key != "rivets"}).encode()
        with self._lock:
            self._lines.append(line)
        try:
            with self._path.open("ab") as file:
                file.write(b"\n" + line)  # so that a torn line spoils no other
                is_full = file.tell() > _FILE_BYTES
            if is_full:
                self._path.replace(self._earlier_path)
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.warning("%s: %s; a restart will shorten the history", self._path, error.strerror)
            self._is_failing = True

    def events(self) -> list[Payload]:
        """The oldest first."""
        with self._lock:
            lines = list(self._lines)
        return [json.loads(line) for line in lines]

    @property
    def version(self) -> int:
        with self._lock:
            return hash(self._lines[-1]) % 2**32 if self._lines else 0


def _is_event(line: bytes) -> bool:
    try:
        return isinstance(event := json.loads(line), dict) and {"id", "kind", "monitor", "at_s"} <= set(event)
    except ValueError:
        return False
