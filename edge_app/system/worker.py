"""A thread for jobs that may block, so that they hold up nothing else."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

ResultT = TypeVar("ResultT")


class Worker:
    """Runs jobs in order. Unlike a ThreadPoolExecutor, one that hangs does not keep the process from ending.

    The thread starts with the first job, so a worker that has had none may cross a fork.
    """

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._starting = threading.Lock()
        self._busy_since_s: float | None = None

    @property
    def backlog(self) -> int:
        return self._jobs.qsize()

    @property
    def busy_for_s(self) -> float:
        """How long the present job has taken."""
        since_s = self._busy_since_s
        return 0.0 if since_s is None else time.monotonic() - since_s

    def submit(self, job: Callable[[], ResultT]) -> Future[ResultT]:
        future: Future[ResultT] = Future()
        self._jobs.put((job, future))
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        return future

    def close(self, timeout_s: float) -> None:
        """Lets the jobs that wait finish, for this long at most."""
        if self._thread.is_alive():
            self._jobs.put(None)
            self._thread.join(timeout_s)

    def _work(self) -> None:
        for job, future in iter(self._jobs.get, None):
            self._busy_since_s = time.monotonic()
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            self._busy_since_s = None
