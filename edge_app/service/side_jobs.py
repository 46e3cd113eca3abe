"""The service's work beside passing events on. A job may fail or hang, and only its own kind waits for it."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Literal, get_args

from edge_app.system.worker import Worker

Lane = Literal["archive", "history", "models", "scores", "views"]
_FAULT_SHOWS_S = 60.0
_STALLED_AFTER_S = 30.0
log = logging.getLogger(__name__)


class SideJobs:
    """A worker thread for each kind of job, and a way back onto the service's loop."""

    def __init__(self) -> None:
        self._workers = {lane: Worker(lane) for lane in get_args(Lane)}
        self._calls: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._wake_up, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._logged: set[tuple[str, type]] = set()
        self._failed_at_s = -math.inf

    def fileno(self) -> int:
        """Readable while a call waits for `make_calls`."""
        return self._wake_up

    @property
    def has_fault(self) -> bool:
        """Whether a job has failed lately, or hangs."""
        is_stalled = any(worker.busy_for_s > _STALLED_AFTER_S for worker in self._workers.values())
        return is_stalled or time.monotonic() - self._failed_at_s < _FAULT_SHOWS_S

    def submit(self, lane: Lane, job: Callable[[], object], room: int = 4096) -> bool:
        """Whether it was taken, which it is while fewer than `room` wait in its lane."""

        def run() -> None:
            with self.contained(lane):
                job()

        is_taken = self._workers[lane].backlog < room
        if is_taken:
            self._workers[lane].submit(run)
        return is_taken

    def call_and_wait(self, lane: Lane, job: Callable[[], object]) -> None:
        """From a thread that may wait. The job's error is raised to the caller."""
        self._workers[lane].submit(job).result()

    def wait_for(self, lane: Lane, timeout_s: float) -> None:
        futures.wait([self._workers[lane].submit(lambda: None)], timeout_s)

    def call_soon(self, call: Callable[[], object]) -> None:
        """From any thread, to be made on the service's own."""
        self._calls.put(call)
        with suppress(BlockingIOError):
            os.write(self._waker, b"!")

    def make_calls(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wake_up, 1 << 16)
        while not self._calls.empty():
            with self.contained("commands"):
                self._calls.get()()

    @contextmanager
    def contained(self, subject: str) -> Iterator[None]:
        """An error ends the block and no more. Each kind is logged once."""
        try:
            yield
        except Exception as error:
            self._failed_at_s = time.monotonic()
            if (subject, type(error)) not in self._logged:
                self._logged.add((subject, type(error)))
                log.exception("An error in the service (%s); monitoring goes on", subject)

    def close(self, timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        for worker in self._workers.values():
            worker.close(max(0.0, deadline_s - time.monotonic()))
        self.make_calls()
