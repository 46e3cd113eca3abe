"""A bundle on the broker: retained chunks, which each device takes at its own pace."""

import hashlib
import queue
from collections.abc import Callable
from contextlib import suppress

from edge_app.service.outputs.mqtt.publisher import Publisher
from firmware.errors import FirmwareError

ROOT = "edgewarden-bundles"  # not under edgewarden/, whose subscribers expect JSON
CHUNK_BYTES = 32 << 10  # on a slow link, a larger one would hold up the keep-alive
_POLL_S = 0.1
_PATIENCE_S = 60.0  # while connected


def chunk_topics(sha256: str, size_bytes: int) -> list[str]:
    return [f"{ROOT}/{sha256}/{index}" for index in range(-(-size_bytes // CHUNK_BYTES))]


def download(publisher: Publisher, sha256: str, size_bytes: int, is_wanted: Callable[[float], bool]) -> bytes:
    """Outlasts any number of lost connections. `is_wanted` is told the share that has come."""
    chunks: list[bytes] = []
    topics = chunk_topics(sha256, size_bytes)
    for topic in topics:
        with publisher.following(topic) as arrivals:
            waited_s = 0.0
            while is_wanted(len(chunks) / len(topics)):
                with suppress(queue.Empty):
                    chunks.append(arrivals.get(timeout=_POLL_S)[:CHUNK_BYTES])
                    break
                waited_s = waited_s + _POLL_S if publisher.is_connected else 0.0
                if waited_s > _PATIENCE_S:
                    raise FirmwareError(f"the bundle is not on the broker, or this device may not read {ROOT}/#")
            else:
                raise FirmwareError("a later command has taken its place")
    data = b"".join(chunks)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise FirmwareError("the bundle on the broker is not the one that was signed for; flash again")
    return data
