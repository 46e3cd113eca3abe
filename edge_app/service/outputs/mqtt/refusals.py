"""What the broker has refused, and when to try it again."""

import logging
import threading
import time
from typing import NamedTuple

_FIRST_RETRY_S = 2.0
_LONGEST_RETRY_S = 20.0
_FORGOTTEN_AFTER_S = 60.0  # what is not tried again, such as a reply, is no lasting ill health
log = logging.getLogger(__name__)


class _Refusal(NamedTuple):
    at_s: float
    retry_after_s: float


class Refusals:
    """A subject is a topic, a subscription or one message. Safe to call from any thread."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._lock = threading.Lock()
        self._refusals: dict[str, _Refusal] = {}

    def refused(self, subject: str, reason: str) -> None:
        if subject in self.held():  # it was sent before the first refusal came
            return
        with self._lock:
            earlier = self._refusals.get(subject)
            retry_after_s = min(_LONGEST_RETRY_S, 2 * earlier.retry_after_s) if earlier else _FIRST_RETRY_S
            self._refusals[subject] = _Refusal(time.monotonic(), retry_after_s)
        if not earlier:
            log.warning("%s refuses %s (%s); events are kept. Check its rules", self._url, subject, reason)

    def accepted(self, subject: str) -> None:
        with self._lock:
            earlier = self._refusals.pop(subject, None)
        if earlier:
            log.info("%s now accepts %s", self._url, subject)

    def standing(self) -> set[str]:
        return set(self._recent())

    def held(self) -> set[str]:
        """The subjects that are not to be tried yet."""
        now_s = time.monotonic()
        return {subject for subject, each in self._recent().items() if now_s < each.at_s + each.retry_after_s}

    def _recent(self) -> dict[str, _Refusal]:
        since_s = time.monotonic() - _FORGOTTEN_AFTER_S
        with self._lock:
            self._refusals = {subject: each for subject, each in self._refusals.items() if each.at_s > since_s}
            return dict(self._refusals)
