"""The latest events, for the console and for marking alarms. The outbox forgets what the broker has taken."""

import json
import logging
import threading
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path

from edge_app.core.applications import record_format_of
from edge_app.core.payloads import EventPayload
from firmware.atomic import write_file
from firmware.errors import FirmwareError

KEPT_EVENTS = 2000
_FILE_BYTES = 2 << 20  # of each of two
_CHECKSUM_KEY = b', "crc32": '
log = logging.getLogger(__name__)


class History:
    """Lines are appended without a sync: a power cut may cost the last of them, and the card is spared."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "history.jsonl"
        self._earlier_path = state_dir / "history.earlier.jsonl"
        self._lock = threading.Lock()
        self._lines: deque[bytes] = deque(maxlen=KEPT_EVENTS)  # a tenth of the memory that they take as objects
        self._is_failing = False
        self.lost_lines = sum(self._load(path) for path in (self._earlier_path, self._path))

    def add(self, event: EventPayload) -> None:
        self.write(self.remember(event))

    def remember(self, event: EventPayload) -> bytes:
        """Does not touch the disk. Returns the line for `write`."""
        record_format = record_format_of(event["kind"])
        left_out = record_format.bulky_fields if record_format else ()
        line = json.dumps({key: value for key, value in event.items() if key not in left_out}).encode()
        with self._lock:
            self._lines.append(line)
        return line

    def write(self, line: bytes) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(b"\n" + _with_checksum(line))  # so that a torn line spoils no other
                is_full = file.tell() > _FILE_BYTES
            if is_full:
                self._path.replace(self._earlier_path)
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.warning("%s: %s; a restart will shorten the history", self._path, error.strerror)
            self._is_failing = True

    def events(self) -> list[EventPayload]:
        """The oldest first."""
        with self._lock:
            lines = list(self._lines)
        return [json.loads(line) for line in lines]

    @property
    def version(self) -> int:
        with self._lock:
            return hash(self._lines[-1]) % 2**32 if self._lines else 0

    def _load(self, path: Path) -> int:
        """Returns how many lines were damaged. They are taken out of the file, so that they count once."""
        try:
            stored = path.read_bytes().removeprefix(b"\n").split(b"\n")
        except FileNotFoundError:
            return 0
        except OSError:
            return 1
        events = {line: _event_in(line) for line in stored}
        intact = {line: event for line, event in events.items() if event}
        self._lines.extend(intact.values())
        lost_count = sum(line not in intact for line in stored)
        if lost_count:
            with suppress(OSError, FirmwareError):
                if intact:
                    write_file(path, b"".join(b"\n" + line for line in intact))
                else:
                    path.unlink()
        return lost_count


def _with_checksum(line: bytes) -> bytes:
    """As one more field."""
    return b"%b%b%d}" % (line[:-1], _CHECKSUM_KEY, zlib.crc32(line))


def _event_in(stored: bytes) -> bytes | None:
    """The line without its checksum, if it is intact. The first release wrote none."""
    fields, has_checksum, _ = stored.rpartition(_CHECKSUM_KEY)
    if has_checksum:
        line = fields + b"}"
        return line if _with_checksum(line) == stored else None
    try:
        event = json.loads(stored)
    except ValueError:
        return None
    is_event = isinstance(event, dict) and {"id", "kind", "monitor", "at_s"} <= set(event)
    has_damaged_checksum = stored[-2:-1].isdigit()  # no line of the first release ends in a number
    return stored if is_event and not has_damaged_checksum else None
