"""Messages that wait for the durable outputs, and what each alarm must remember across a restart."""

import heapq
import json
import logging
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from edge_app.core.events import Payload
from edge_app.core.payloads import EventPayload
from edge_app.service.storage.outbox_file import RANKS, Changes, Contents, DamagedError, OutboxFile, StoredMessage
from edge_app.system.worker import Worker

METRICS, ROUTINE, ALARM = RANKS  # the order in which messages make room
MAX_UNSAVED = 10_000
EVERY_MONITOR = "*"
DISK_WAIT_S = 0.5  # an SD card can hold up a write for seconds, and events must not wait for it
_STALLED_AFTER_S = 10.0
_CLOSE_WITHIN_S = 5.0
_KEPT_PAYLOADS = 1000  # while no more wait, the disk is never read
_LOST = "lost"
_LOST_COUNTS = TypeAdapter(dict[str, dict[str, int]])
log = logging.getLogger(__name__)


class _Job(NamedTuple):
    future: Future[Any]
    on_success: Callable[[Any], None]
    on_failure: Callable[[], None]


class Outbox:
    """Changes take effect at once, and `save` writes them on another thread. What cannot be written stays in memory.

    Until its first `save` or `oldest` it has no thread and no open file, so it may cross a fork.
    """

    def __init__(self, path: Path, capacity: int) -> None:
        self._file = OutboxFile(path)
        self._capacity = capacity
        self._worker = Worker("outbox")
        self._job: _Job | None = None
        # By rank, and then by seq. A message whose payload is empty has it on the disk.
        self._waiting: list[OrderedDict[int, StoredMessage]] = [OrderedDict() for _ in RANKS]
        self._unsaved: dict[int, StoredMessage] = {}
        self._dropped: set[int] = set()  # delivered or given up, but still in the file
        self.notes: dict[str, Payload] = {}
        self._has_changed = True  # the first save shows whether the disk can be written
        self._has_failed = False
        self._seq = 0
        try:
            self._take_contents(self._file.load(_KEPT_PAYLOADS))
        except DamagedError as error:
            self._take_contents(self._file.rescue())
            self._note_damage(error)

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    def __contains__(self, seq: int) -> bool:
        return any(seq in messages for messages in self._waiting)

    @property
    def is_failing(self) -> bool:
        return self._has_failed or self._worker.busy_for_s > _STALLED_AFTER_S

    @property
    def newest_seq(self) -> int:
        return self._seq

    def put(self, monitor: str, rank: int, payload: Mapping[str, object]) -> None:
        self._seq += 1
        stored = StoredMessage(self._seq, monitor, rank, json.dumps(payload))
        self._waiting[rank][stored.seq] = self._unsaved[stored.seq] = stored
        self._has_changed = True
        if len(self._unsaved) > MAX_UNSAVED:
            self._give_up(min(self._unsaved.values(), key=lambda each: (each.rank, each.seq)))
        elif len(self) > self._capacity:
            self._give_up(next(each for messages in self._waiting for each in messages.values()))

    def put_event(self, event: EventPayload) -> None:
        self.put(event["monitor"], ALARM if event["kind"] in ("alarm", "loss") else ROUTINE, event)

    def note(self, name: str, value: Payload) -> None:
        self._has_changed |= self.notes.get(name) != value
        self.notes[name] = value

    def forget(self, name: str) -> None:
        self._has_changed |= self.notes.pop(name, None) is not None

    def count_lost(self, monitor: str, what: str, count: int) -> None:
        lost = self.notes.get(_LOST, {})
        self.note(_LOST, lost | {monitor: dict(Counter(lost.get(monitor, {})) + Counter({what: count}))})

    def take_lost(self) -> dict[str, dict[str, int]]:
        """By monitor, what has had to make room."""
        counts = self.notes.get(_LOST, {})
        if lost := {monitor: each for monitor, each in counts.items() if monitor != EVERY_MONITOR}:
            self.note(_LOST, {monitor: each for monitor, each in counts.items() if monitor == EVERY_MONITOR})
        return lost

    def take_damage(self) -> dict[str, int]:
        """What has been counted as lost for EVERY_MONITOR."""
        lost = dict(self.notes.get(_LOST, {}))
        if damage := lost.pop(EVERY_MONITOR, {}):
            self.note(_LOST, lost)
        return damage

    def oldest(self, count: int, is_wanted: Callable[[StoredMessage], bool] | None = None) -> list[StoredMessage]:
        """Fewer while the disk is slow to give them."""
        on_disk = {stored.seq for stored in self._first(count, is_wanted) if not stored.payload}
        if on_disk and self._settle():
            self._begin(partial(self._file.read, on_disk), self._take_payloads)
            self._settle()
        messages = self._first(count, is_wanted)
        return messages[: next((index for index, stored in enumerate(messages) if not stored.payload), None)]

    def drop(self, seqs: Iterable[int]) -> None:
        for seq in seqs:
            for messages in self._waiting:
                if messages.pop(seq, None) and not self._unsaved.pop(seq, None):
                    self._dropped.add(seq)
                    self._has_changed = True

    def save(self, patience_s: float = DISK_WAIT_S) -> None:
        """Returns once it is written, or once the disk has been at one job for `patience_s`."""
        if not (self._settle(patience_s) and self._has_changed):
            return
        notes = {name: json.dumps(value) for name, value in self.notes.items()}
        changes = Changes(list(self._unsaved.values()), self._dropped, notes, len(self))
        self._unsaved = {}
        self._dropped = set()
        self._has_changed = False
        self._begin(partial(self._file.write, changes), lambda _: self._saved(changes), lambda: self._unsave(changes))
        self._settle(patience_s)

    def close(self) -> None:
        for _ in range(2):  # the first may find damage
            self.save(_CLOSE_WITHIN_S)
        self._worker.submit(self._file.close)
        self._worker.close(DISK_WAIT_S)

    def _first(self, count: int, is_wanted: Callable[[StoredMessage], bool] | None = None) -> list[StoredMessage]:
        return list(islice(heapq.merge(*(filter(is_wanted, messages.values()) for messages in self._waiting)), count))

    def _give_up(self, stored: StoredMessage) -> None:
        self.drop([stored.seq])
        self.count_lost(stored.monitor, "metrics" if stored.rank == METRICS else "events", 1)

    def _begin(
        self, work: Callable[[], Any], on_success: Callable[[Any], None], on_failure: Callable[[], None] = lambda: None
    ) -> None:
        self._job = _Job(self._worker.submit(work), on_success, on_failure)

    def _settle(self, patience_s: float = DISK_WAIT_S) -> bool:
        """Take the outcome of the disk's job. Returns whether it is free for another."""
        while job := self._job:
            if not futures.wait([job.future], max(0.0, patience_s - self._worker.busy_for_s)).done:
                return False
            self._job = None
            error = job.future.exception()
            if error is None:
                job.on_success(job.future.result())
                continue
            job.on_failure()
            if isinstance(error, DamagedError):
                self._begin(self._file.rescue, partial(self._take_rescued, error))
            elif not self._has_failed:
                log.error("%s: %s; events wait in memory", self._file.path, error)
            self._has_failed = True
        return True

    def _saved(self, changes: Changes) -> None:
        self._has_failed = False
        if len(self) > _KEPT_PAYLOADS:
            self._take_payloads(stored._replace(payload="") for stored in changes.added)

    def _unsave(self, changes: Changes) -> None:
        self._unsaved |= {stored.seq: stored for stored in changes.added if stored.seq in self._waiting[stored.rank]}
        self._dropped |= changes.dropped
        self._has_changed = True

    def _take_payloads(self, messages: Iterable[StoredMessage]) -> None:
        for stored in messages:
            if stored.seq in self._waiting[stored.rank]:
                self._waiting[stored.rank][stored.seq] = stored

    def _take_contents(self, contents: Contents) -> None:
        self.notes = contents.notes
        for stored in contents.messages:
            self._waiting[stored.rank][stored.seq] = stored
            self._seq = max(self._seq, stored.seq)
        try:
            _LOST_COUNTS.validate_python(self.notes.get(_LOST, {}), strict=True)
        except ValidationError:  # format 1 had no checksum to tell it
            self.notes[_LOST] = {EVERY_MONITOR: {"outboxes": 1}}

    def _take_rescued(self, error: Exception, contents: Contents) -> None:
        self._take_payloads(contents.messages)
        self.drop([stored.seq for stored in self._first(len(self)) if not stored.payload])
        self._note_damage(error)

    def _note_damage(self, error: Exception) -> None:
        """All that is left goes into a new file."""
        log.error("%s is damaged (%s), and is set aside; what is intact in it is kept", self._file.path, error)
        self._unsaved = {stored.seq: stored for stored in self._first(len(self))}
        self._dropped = set()
        self.count_lost(EVERY_MONITOR, "outboxes", 1)
