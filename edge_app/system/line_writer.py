"""Standard output and the log, written on threads of their own: a pipe that nobody reads blocks for ever."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TextIO

from edge_app.system.worker import Worker

_MOST_WAITING = 4096
_FLUSH_S = 1.0
log = logging.getLogger(__name__)


class LineWriter:
    """Writes lines without ever blocking. Those that find too many waiting are dropped."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self._worker = Worker("output")
        self._is_dropping = False

    def write(self, line: str) -> None:
        was_dropping = self._is_dropping
        self._is_dropping = self._worker.backlog >= _MOST_WAITING
        if not self._is_dropping:
            self._worker.submit(partial(self._write_now, line))
        elif not was_dropping:
            log.warning("Nothing reads this program's output, so lines are left out of it")

    def close(self) -> None:
        self._worker.close(_FLUSH_S)

    def _write_now(self, line: str) -> None:
        if self._stream is None:  # the process was started without it
            return
        # Through a file object of its own, since Python waits for the standard ones' locks as it exits.
        with (
            suppress(OSError),  # it may be on the full disk too
            open(self._stream.fileno(), "w", 1, self._stream.encoding, "backslashreplace", closefd=False) as file,
        ):
            file.write(f"{line}\n")


class _Handler(logging.Handler):
    def __init__(self, writer: LineWriter) -> None:
        super().__init__()
        self._writer = writer

    def emit(self, record: logging.LogRecord) -> None:
        self._writer.write(self.format(record))


@contextmanager
def logging_in_background() -> Iterator[None]:
    root = logging.getLogger()
    writer = LineWriter(sys.stderr)
    before = root.handlers
    root.handlers = [_Handler(writer)]
    try:
        yield
    finally:
        root.handlers = before
        writer.close()
