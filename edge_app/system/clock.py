"""Wall time, and whether it can be believed. A Pi has none until NTP answers. Durations never use it."""

import ctypes
import time
from datetime import datetime, timezone
from pathlib import Path

from edge_app.core.payloads import ExpiringTimestamp, Timestamp

_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronized
_TIMEX_BYTES = 512
_JUMP_S = 1.0
_DISTRUST_S = 60.0  # after a jump, which may be undone again


def utc(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unix_s_of(utc_text: str) -> float:
    return datetime.fromisoformat(utc_text.replace("Z", "+00:00")).timestamp()


def boot_id() -> str:
    """Names this boot. The monotonic clock starts again with each."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def is_synchronized() -> bool:
    # An empty request only reads.
    return 0 <= _libc.adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR


_libc = ctypes.PyDLL(None)  # keeps the interpreter's lock, which the real-time loop would have to wait for again


class JumpWatch:
    """Notices when wall time moves against the monotonic clock."""

    def __init__(self) -> None:
        self._offset_s = time.time() - time.monotonic()
        self._distrusted_until_s = 0.0

    def is_steady(self, unix_s: float, uptime_s: float) -> bool:
        if abs(unix_s - uptime_s - self._offset_s) > _JUMP_S:
            self._distrusted_until_s = uptime_s + _DISTRUST_S
        self._offset_s = unix_s - uptime_s
        return uptime_s >= self._distrusted_until_s


_jumps = JumpWatch()


def timestamp() -> Timestamp:
    """The fields that date a message."""
    return _timestamp_at(time.time())


def expiring_timestamp(valid_s: float) -> ExpiringTimestamp:
    unix_s = time.time()
    return {**_timestamp_at(unix_s), "valid_s": valid_s, "expires": utc(unix_s + valid_s)}


def _timestamp_at(unix_s: float) -> Timestamp:
    uptime_s = time.monotonic()
    is_trusted = _jumps.is_steady(unix_s, uptime_s) and is_synchronized()
    return {"time": utc(unix_s), "time_trusted": is_trusted, "uptime_s": round(uptime_s, 3)}
