"""The engineer's end of the broker: what is known of each device, and the signed commands that wait for it."""

import hashlib
import json
import time
from collections import defaultdict
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from edge_app.config.broker import Broker
from edge_app.config.loading import validate
from edge_app.core.events import Payload
from edge_app.service.outputs.mqtt.chunks import CHUNK_BYTES, ROOT, chunk_topics
from edge_app.service.outputs.mqtt.connection import SIGNED
from edgewarden.fleet.reports import Report
from edgewarden.remote.session import Message, Session
from firmware import keys
from firmware.bundle import MAX_BYTES
from firmware.signed import SignedCommand
from hw.errors import InputError

_TOPICS = ("edgewarden/+/status", "edgewarden/+/update", f"edgewarden/+/{SIGNED}/+", f"{ROOT}/+/size")
_QUIET_S = 1.0  # without a retained message, by which the broker has handed over all that it has
_ECHO_S = 20.0  # within which a retained message comes back to its sender


class BrokerClient:
    """Keeps each device's newest status and report, and publishes bundles and signed commands."""

    def __init__(self, broker: Broker, key: Ed25519PrivateKey) -> None:
        """Returns once the broker has handed over what it retains."""
        self._key = key
        self._url = broker.url
        self.fingerprint = keys.fingerprint(key.public_key())
        self._session = Session(broker, _TOPICS)
        self.reports: dict[str, Report] = defaultdict(Report)
        self.statuses: dict[str, Payload] = {}
        self._retained: dict[str, dict[str, SignedCommand]] = defaultdict(dict)  # by device and by topic's last level
        self._stored_bytes: dict[str, int] = {}  # by bundle
        self._unechoed: dict[tuple[str, str], float] = {}  # when each was sent that the broker has not sent back
        while self.listen(_QUIET_S):
            pass

    def is_online(self, device: str) -> bool:
        return self.statuses.get(device, {}).get("status") == "online"

    @property
    def has_all_arrived(self) -> bool:
        return not self._unechoed

    def listen(self, seconds: float) -> bool:
        """Take in what comes in this time. Returns whether any of it was retained."""
        messages = list(self._session.messages(seconds))
        for message in messages:
            with suppress(ValidationError):  # anyone with a login can publish
                self._take(message)
        if not self._session.is_connected:
            self._unechoed = dict.fromkeys(self._unechoed, time.monotonic())
        elif any(time.monotonic() - sent_at_s > _ECHO_S for sent_at_s in self._unechoed.values()):
            # Mosquitto grants a subscription that its rules refuse, and MQTT 3.1.1 confirms such a message.
            raise InputError(f"{self._url}: this login may not write and read edgewarden/+/{SIGNED}/+ and {ROOT}/#")
        return any(message.is_retained for message in messages)

    def send(self, device: str, subject: str, **fields: object) -> int:
        """Retained, so that it reaches a device that is away. It replaces the last on that subject, and no other."""
        level = hashlib.sha256(subject.encode()).hexdigest()[:12]
        # Later than any before it, even if this machine's clock or another engineer's is wrong
        earlier = [self.reports[device].sequence, *(each.sequence for each in self._retained[device].values())]
        sequence = max(time.time_ns() // 1_000_000, 1 + max(earlier))
        command = validate(SignedCommand, {"device": device, "sequence": sequence, **fields}, device).signed(self._key)
        self._retained[device][level] = command
        self._unechoed[device, level] = time.monotonic()
        self._session.publish(f"edgewarden/{device}/{SIGNED}/{level}", command.pack())
        return sequence

    def store(self, data: bytes) -> None:
        """Leave a bundle on the broker, in retained chunks."""
        sha256 = hashlib.sha256(data).hexdigest()
        self._session.publish(f"{ROOT}/{sha256}/size", json.dumps({"size_bytes": len(data)}).encode())
        for index, topic in enumerate(chunk_topics(sha256, len(data))):
            self._session.publish(topic, data[index * CHUNK_BYTES : (index + 1) * CHUNK_BYTES])
        self._session.flush()
        self._unechoed[ROOT, sha256] = time.monotonic()

    def close(self) -> None:
        """Clears the commands that have been dealt with, and the bundles that no device has yet to fetch."""
        needed = set()
        for device, commands in self._retained.items():
            for level, command in commands.items():
                if command.sequence <= self.reports[device].sequence:
                    self._session.publish(f"edgewarden/{device}/{SIGNED}/{level}", b"")
                else:
                    needed.add(command.sha256)
        for sha256 in set(self._stored_bytes) - needed:
            for topic in (*chunk_topics(sha256, self._stored_bytes[sha256]), f"{ROOT}/{sha256}/size"):
                self._session.publish(topic, b"")
        try:
            self._session.flush()
        finally:
            self._session.close()

    def _take(self, message: Message) -> None:
        match message.levels:
            case [device, "command", "signed", level]:
                self._take_command(device, level, message.payload)
            case [sha256, "size"]:
                self._take_bundle_size(sha256, message.payload)
            case [device, "status"]:
                self.statuses[device] = message.payload
            case [device, "update"]:
                self.reports[device] = Report.model_validate(message.payload)

    def _take_command(self, device: str, level: str, payload: Payload) -> None:
        if not payload:
            self._retained[device].pop(level, None)
            return
        self._retained[device][level] = SignedCommand.model_validate(payload)
        self._unechoed.pop((device, level), None)

    def _take_bundle_size(self, sha256: str, payload: Payload) -> None:
        self._stored_bytes.pop(sha256, None)
        size_bytes = payload.get("size_bytes")
        if isinstance(size_bytes, int):
            self._stored_bytes[sha256] = min(size_bytes, MAX_BYTES)
            self._unechoed.pop((ROOT, sha256), None)
