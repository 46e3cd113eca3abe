"""What a device keeps on disk for the crew: evidence and records. A full disk must not stop the alarms."""

import logging
import os
import shutil
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_app.config.device import DeviceConfig
from edge_app.core.applications import record_formats
from edge_app.core.payloads import EventPayload
from edge_app.core.plugin import RecordFormat
from edge_app.service.storage.file_check import is_intact, store_checksum
from firmware.atomic import write_file
from firmware.errors import FirmwareError

# Free space at which the disk counts as full, and no longer does. What is left is for events.
_FULL_BYTES = 8 << 20
_ROOMY_BYTES = 12 << 20
_BLOCK_BYTES = 4096
_DAMAGED = ".damaged"
_RETRY_S = 60.0
_DAY_S = 86_400
_MOST_OVERDUE_S = 7 * _DAY_S  # a file that seems to have expired longer ago may have been dated by a wrong clock
_CHECK_FOR_S = 0.05  # at a time
log = logging.getLogger(__name__)


class _Kept(NamedTuple):
    made_at_s: float  # on the monotonic clock, so that a jump of the other one deletes nothing
    path: Path
    size_bytes: int

    @property
    def evidence_id(self) -> str:
        return self.path.name.partition(".")[0]


class Archive:
    """Saves evidence within its quota and its days, and checks old files for damage."""

    def __init__(self, config: DeviceConfig) -> None:
        self._config = config
        self._folder = config.evidence_folder
        self._keep_s = config.evidence.keep_days * _DAY_S
        self._kept = deque(sorted(filter(None, map(self._found, _files_below(self._folder)))))
        stored = [kept.path for kept in self._kept]
        for record_format in record_formats():
            stored += _files_below(config.state_dir / record_format.folder)
        self._unchecked = [path for path in stored if path.suffix not in (_DAMAGED, ".partial")]
        self._damaged_count = 0
        self._size_bytes = sum(kept.size_bytes for kept in self._kept)
        self.is_full = False
        self._retry_at_s = 0.0  # after a write that failed
        self.changes = 0

    def keep(self, monitor: str, evidence_id: str, files: Mapping[str, bytes]) -> bool:
        """`files` are by suffix. Returns whether they were saved."""
        try:
            for suffix, content in files.items():
                self._make_room(_on_disk(len(content)))
                path = self._folder / monitor / f"{evidence_id}{suffix}"
                is_known = path.exists()
                write_file(path, content, mode=0o640)
                store_checksum(path)
                if is_known:  # a mark that replaces an earlier one, of much the same size
                    continue
                self._kept.append(_Kept(time.monotonic(), path, _on_disk(len(content))))
                self._size_bytes += self._kept[-1].size_bytes
        except (FirmwareError, OSError) as error:
            log.warning("The evidence of event %s was not saved: %s", evidence_id, error)
            self._retry_at_s = time.monotonic() + _RETRY_S
            return False
        self.changes += 1
        return True

    def renew(self, evidence_id: str) -> bool:
        """Makes it the last to be deleted. Returns whether there is any."""
        found = [kept for kept in self._kept if kept.evidence_id == evidence_id]
        for kept in found:
            with suppress(OSError):
                os.utime(kept.path)
            self._kept.remove(kept)
            self._kept.append(kept._replace(made_at_s=time.monotonic()))
        return bool(found)

    def keep_record(self, event: EventPayload, record_format: RecordFormat) -> None:
        try:
            paths = record_format.save(event, self._config.records_folder(record_format, event["monitor"]))
            for path in paths:
                store_checksum(path)
            keep_newest(paths, record_format.kept)
        except (FirmwareError, OSError) as error:
            log.warning("The record of %s event %s was not saved: %s", event["kind"], event["id"], error)
            self._retry_at_s = time.monotonic() + _RETRY_S

    def evidence_of(self, evidence_id: str) -> dict[str, bytes]:
        """By file name."""
        return {kept.path.name: kept.path.read_bytes() for kept in self._kept if kept.evidence_id == evidence_id}

    def ids_with(self, suffix: str, monitors: Collection[str]) -> list[str]:
        found = (kept for kept in self._kept if kept.path.suffix == suffix and kept.path.parent.name in monitors)
        return list(dict.fromkeys(kept.evidence_id for kept in found))

    def paths_by_name(self) -> dict[str, Path]:
        """Safe to call from any thread."""
        return {kept.path.name: kept.path for kept in self._kept.copy()}

    def tend(self, now_s: float) -> None:
        """Delete what has expired, and look at the disk."""
        try:
            free_bytes = shutil.disk_usage(self._config.state_dir).free
            self.is_full = free_bytes < (_ROOMY_BYTES if self.is_full else _FULL_BYTES)
            self.is_full |= now_s < self._retry_at_s or not os.access(self._config.state_dir, os.W_OK)
            while self._kept and now_s - self._kept[0].made_at_s > self._keep_s:
                self._delete_oldest()
            self._make_room(0)
        except OSError:  # as a worn card does, it has turned read-only
            self.is_full = True

    def check_some(self) -> int:
        """Go on checking the files that were there at the start. After the last, returns how many were damaged."""
        deadline_s = time.monotonic() + _CHECK_FOR_S
        while self._unchecked:
            if time.monotonic() > deadline_s:
                return 0
            self._check(self._unchecked.pop())
        count = self._damaged_count
        self._damaged_count = 0
        return count

    def _check(self, path: Path) -> None:
        try:
            if is_intact(path):
                return
        except FileNotFoundError:  # it has expired
            return
        except OSError:
            pass
        log.error("%s is damaged, and is set aside", path)
        self._damaged_count += 1
        aside = path.with_name(f"damaged.{path.name}{_DAMAGED}")
        with suppress(OSError):
            path.replace(aside)
        # It still counts towards the quota, and expires.
        self._kept = deque(kept._replace(path=aside) if kept.path == path else kept for kept in self._kept)

    def _found(self, path: Path) -> _Kept | None:
        try:
            status = path.stat()
        except OSError:
            return None
        age_s = max(0.0, time.time() - status.st_mtime)
        if age_s > self._keep_s + _MOST_OVERDUE_S:
            age_s = 0.0
            with suppress(OSError):  # its time starts now
                os.utime(path, (time.time(),) * 2)
        return _Kept(time.monotonic() - age_s, path, _on_disk(status.st_size))

    def _make_room(self, size_bytes: int) -> None:
        while self._kept and self._size_bytes + size_bytes > self._config.evidence.quota_mb * 1e6:
            self._delete_oldest()

    def _delete_oldest(self) -> None:
        self._kept[0].path.unlink(missing_ok=True)
        self._size_bytes -= self._kept.popleft().size_bytes


def keep_newest(newest: Sequence[Path], count: int) -> None:
    """Of the records in a folder. The newest one's files are named, since a board's clock may have gone back."""
    last = newest[-1]
    others = set(last.parent.glob(f"*{last.suffix}")) - {last}
    for other in sorted(others, key=lambda path: path.stat().st_mtime, reverse=True)[count - 1 :]:
        for path in newest:
            other.with_suffix(path.suffix).unlink(missing_ok=True)


def _files_below(folder: Path) -> list[Path]:
    """In each monitor's folder."""
    with suppress(OSError):
        return list(folder.glob("*/*"))
    return []


def _on_disk(size_bytes: int) -> int:
    return size_bytes + -size_bytes % _BLOCK_BYTES
