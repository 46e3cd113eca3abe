"""Where a monitor's bundle lives on the device."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from firmware import bundle
from firmware.atomic import write_file
from firmware.errors import FirmwareError


class Slot:
    def __init__(self, state_dir: Path, monitor: str, trusted: Sequence[Ed25519PublicKey]) -> None:
        self._path = state_dir / "monitors" / monitor / "active.ewb"
        self._monitor = monitor
        self._trusted = trusted

    def load(self) -> bundle.Bundle:
        """Checks the signature at every load: the card may have been changed, or the key withdrawn."""
        if not self._path.exists():
            raise FirmwareError(
                f"{self._path}: monitor '{self._monitor}' has no model yet; run `edgewarden flash` first"
            )
        return bundle.read(self._path, self._trusted)

    def install(self, data: bytes, name: str, self_test: Callable[[bundle.Bundle], None]) -> bundle.Bundle:
        """Replace the model, unless the new one is untrusted or `self_test` raises."""
        candidate = bundle.unpack(data, name, self._trusted)
        self_test(candidate)
        write_file(self._path, data)
        return candidate
