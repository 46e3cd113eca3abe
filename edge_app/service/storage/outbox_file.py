"""The outbox's SQLite file. Each row has a checksum, since SQLite does not notice a flipped bit in its data."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from edge_app.core.events import Payload
from firmware.atomic import sync_folder

FORMAT_VERSION = 2  # 1 had no checksums
RANKS = range(3)
_RESERVE_BYTES = 2 << 20  # of free pages, so that some thousand events can still be stored on a full disk
_JOURNAL_BYTES = 256 << 10
_TOTALS = "totals"  # a note by which a missing row shows
_ROLLBACK_JOURNAL = slice(18, 20), b"\1\1"  # in the header. Another value makes SQLite refuse every write
_FORMAT_1 = """
CREATE TABLE letters (seq INTEGER PRIMARY KEY, monitor TEXT NOT NULL, rank INTEGER NOT NULL, payload TEXT NOT NULL);
CREATE INDEX by_rank ON letters (rank, seq);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = 1;
"""
_TO_FORMAT_2 = (
    "ALTER TABLE letters ADD COLUMN checksum INTEGER",
    "ALTER TABLE notes ADD COLUMN checksum INTEGER",
    "UPDATE letters SET checksum = crc32(seq, monitor, rank, payload)",
    "PRAGMA user_version = 2",
)
# A rewritten page passes through the journal. Neither that nor the file shrinks again.
_RESERVE = f"""
CREATE TABLE reserve (filling BLOB);
INSERT INTO reserve VALUES (zeroblob({_JOURNAL_BYTES})), (zeroblob({_RESERVE_BYTES}));
UPDATE reserve SET filling = randomblob({_JOURNAL_BYTES}) WHERE length(filling) = {_JOURNAL_BYTES};
"""
_UNREADABLE = (sqlite3.Error, OSError, ValueError, MemoryError)  # a damaged length may ask for any memory


class StoredMessage(NamedTuple):
    """An event, or metrics, as JSON. The file's table for them is called `letters`."""

    seq: int
    monitor: str
    rank: int
    payload: str


class Contents(NamedTuple):
    """All that the file holds."""

    messages: list[StoredMessage]
    notes: dict[str, Payload]


class Changes(NamedTuple):
    """What one transaction writes."""

    added: list[StoredMessage]
    dropped: set[int]
    notes: dict[str, str]  # all of them, as JSON
    message_count: int  # afterwards


class DamagedError(Exception):
    """The file does not hold what was written to it."""


class OutboxFile:
    """For one thread at a time. It holds no connection after `load`, `rescue` or `close`, and may then cross a fork."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal = Path(f"{path}-journal")
        self._db: sqlite3.Connection | None = None
        self._is_damaged = False

    def load(self, kept_payloads: int) -> Contents:
        """Checks all of it. Messages after the first `kept_payloads` come without theirs."""
        try:
            if not (self.path.exists() or self._journal.exists()):
                return Contents([], {})
            with closing(_connect(self.path)) as db:
                return self._checked_contents(db, kept_payloads)
        except _UNREADABLE as error:
            raise DamagedError(str(error)) from error

    def rescue(self) -> Contents:
        """The rows that are still intact. The next write sets the file aside, and begins a new one."""
        self.close()
        self._is_damaged = True
        contents = Contents([], {})
        with suppress(*_UNREADABLE), closing(_connect(self.path)) as db:
            db.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that has been cut
            with suppress(*_UNREADABLE):
                contents.notes.update(note for note in _notes(db) if note and note[0] != _TOTALS)
            contents.messages.extend(stored for stored in _messages(db) if stored)
        return contents

    def read(self, seqs: Collection[int]) -> list[StoredMessage]:
        try:
            found = _messages(self._open(), f"WHERE seq BETWEEN {min(seqs)} AND {max(seqs)}")
            messages = [stored for stored in found if stored and stored.seq in seqs]
        except _UNREADABLE as error:
            raise DamagedError(str(error)) from error
        if len(messages) != len(seqs):
            raise DamagedError("a message has changed")
        return messages

    def write(self, changes: Changes) -> None:
        """In one transaction. Raises OSError if the disk does not take it."""
        totals = {"letters": changes.message_count, "notes": len(changes.notes)}
        notes = {**changes.notes, _TOTALS: json.dumps(totals)}
        try:
            with self._open() as db:
                db.execute("BEGIN")
                if _version(db) == 1:
                    _add_checksums(db)
                db.executemany("DELETE FROM letters WHERE seq = ?", [(seq,) for seq in changes.dropped])
                db.executemany("REPLACE INTO letters VALUES (?, ?, ?, ?, ?)", map(_with_checksum, changes.added))
                db.execute("DELETE FROM notes")
                db.executemany("INSERT INTO notes VALUES (?, ?, ?)", map(_with_checksum, notes.items()))
        except sqlite3.OperationalError as error:
            if "full" not in str(error):
                self.close()  # a connection that was opened read-only would stay so
            raise OSError(str(error)) from error
        except (sqlite3.Error, ValueError, MemoryError) as error:
            raise DamagedError(str(error)) from error

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _checked_contents(self, db: sqlite3.Connection, kept_payloads: int) -> Contents:
        version = _version(db)
        if version > FORMAT_VERSION:
            raise DamagedError(f"its format {version} is from a later release, or no format")
        place, expected = _ROLLBACK_JOURNAL
        with self.path.open("rb") as file:
            if file.read(place.stop)[place] != expected or _schema(db) != _schema_of(version):
                raise DamagedError("it is empty, or is no outbox")
        if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise DamagedError("its pages do not fit together")
        contents = Contents([], {})
        for stored in _messages(db):
            if stored is None:
                raise DamagedError("a message has changed")
            contents.messages.append(stored if len(contents.messages) < kept_payloads else stored._replace(payload=""))
        for note in _notes(db):
            if note is None:
                raise DamagedError("an alarm's state has changed")
            contents.notes.update([note])
        totals = contents.notes.pop(_TOTALS, None)
        if version > 1 and totals != {"letters": len(contents.messages), "notes": len(contents.notes)}:
            raise DamagedError("rows are missing")
        return contents

    def _open(self) -> sqlite3.Connection:
        if self._is_damaged:
            with suppress(FileNotFoundError):  # it is kept, for whoever wants to look into it
                self.path.replace(self.path.with_suffix(".damaged"))
            self._journal.unlink(missing_ok=True)
            self._is_damaged = False
        if self._db is None:
            if not self.path.exists():
                self._create()
            self._db = _connect(self.path)
            _keep_journal(self._db)
        return self._db

    def _create(self) -> None:
        """Under another name, so that an empty outbox is always a damaged one."""
        staged = Path(f"{self.path}.new")
        journal = Path(f"{self.path}.new-journal")
        for path in (staged, journal):
            path.unlink(missing_ok=True)
        staged.touch()
        with closing(_connect(staged)) as db:
            _keep_journal(db)
            db.executescript(f"BEGIN; {_FORMAT_1} COMMIT;")
            with suppress(sqlite3.OperationalError):  # while there is room for it
                db.executescript(_RESERVE)
            db.execute("DROP TABLE IF EXISTS reserve")
        staged.replace(self.path)
        journal.replace(self._journal)
        sync_folder(self.path.parent)


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    db.text_factory = lambda data: data.decode(errors="replace")  # so that one bad row does not hide the rest
    db.create_function("crc32", -1, _checksum)
    return db


def _keep_journal(db: sqlite3.Connection) -> None:
    # A write-ahead log is made anew at each start, which fails on a full disk.
    db.executescript("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _add_checksums(db: sqlite3.Connection) -> None:
    for statement in _TO_FORMAT_2:
        db.execute(statement)


def _schema(db: sqlite3.Connection) -> set[tuple[str, ...]]:
    return set(db.execute("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE tbl_name != 'reserve'"))


def _schema_of(version: int) -> set[tuple[str, ...]] | None:
    with closing(sqlite3.connect(":memory:")) as db:
        db.create_function("crc32", -1, _checksum)
        db.executescript(_FORMAT_1)
        if version > 1:
            _add_checksums(db)
        return _schema(db) if _version(db) == version else None


def _checksum(*values: object) -> int:
    return zlib.crc32("\0".join(map(str, values)).encode())


def _with_checksum(values: tuple[object, ...]) -> tuple[object, ...]:
    return (*values, _checksum(*values))


def _messages(db: sqlite3.Connection, clause: str = "") -> Iterator[StoredMessage | None]:
    """None for one that is damaged."""
    for row in db.execute(f"SELECT * FROM letters {clause} ORDER BY seq"):
        stored = StoredMessage(*row[:4]) if len(row) >= 4 else None
        if stored is None:
            yield None
        elif len(row) > 4:
            yield stored if row == _with_checksum(stored) else None
        else:
            yield stored if _is_plausible(stored) else None


def _is_plausible(stored: StoredMessage) -> bool:
    """For format 1."""
    payload = _parsed(stored.payload)
    if payload is None or not isinstance(stored.seq, int) or stored.rank not in RANKS:
        return False
    return isinstance(stored.monitor, str) and payload.get("monitor", stored.monitor) == stored.monitor


def _notes(db: sqlite3.Connection) -> Iterator[tuple[str, Payload] | None]:
    """None for one that is damaged."""
    for row in db.execute("SELECT * FROM notes"):
        value = _parsed(row[1]) if len(row) > 1 else None
        if value is None or not isinstance(row[0], str) or row[2:] not in ((), (_checksum(*row[:2]),)):
            yield None
        else:
            yield row[0], value


def _parsed(text: Any) -> Payload | None:
    try:
        value = json.loads(text) if text.isascii() else None  # json.dumps writes nothing else
    except (ValueError, AttributeError):
        return None
    return value if isinstance(value, dict) else None
