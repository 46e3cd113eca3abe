"""Where a monitor's bundle lives on the device."""

from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from firmware.atomic import write_file
from firmware.bundle import Bundle, read_bytes, unpack
from firmware.errors import FirmwareError


class Slot:
    def __init__(self, state_dir: Path, monitor: str, trusted: Sequence[Ed25519PublicKey]) -> None:
        self._path = state_dir / "monitors" / monitor / "active.ewb"
        self._monitor = monitor
        self._trusted = trusted

    def verify(self, data: bytes, name: str) -> Bundle:
        return unpack(data, name, self._trusted)

    def store(self, bundle: Bundle) -> None:
        write_file(self._path, bundle.pack())

    def load(self) -> Bundle:
        """Checks the signature at every load: the card may have been changed, or the key withdrawn."""
        if not self._path.exists():
            raise FirmwareError(
                f"{self._path}: monitor '{self._monitor}' has no model yet; run `edgewarden flash` first"
            )
        return self.verify(read_bytes(self._path), str(self._path))
