"""The keys that a device trusts: those of its config, each replaced by whichever it has named as its successor."""

from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from firmware import keys
from firmware.atomic import write_file
from firmware.signed import SignedCommand


class Keyring:
    """Rotations are stored as they were signed, so whoever can write the state folder still cannot add a key."""

    def __init__(self, state_dir: Path, trusted_keys: Sequence[Path]) -> None:
        self._folder = state_dir / "keys"
        self.current = [keys.load_public(path) for path in trusted_keys]
        self.retired: list[Ed25519PublicKey] = []  # good only for the bundles that are in their slots already
        self.damaged: list[Path] = []
        for path in sorted(self._folder.glob("*.json")):
            try:
                self._follow(SignedCommand.model_validate_json(path.read_bytes()))
            except (ValueError, OSError):
                self.damaged.append(path)

    def rotate(self, command: SignedCommand) -> None:
        write_file(self._folder / f"{command.sequence:016}.json", command.pack())
        self._follow(command)

    def _follow(self, command: SignedCommand) -> None:
        if command.new_key and (old := command.signer(self.current)):
            new = Ed25519PublicKey.from_public_bytes(bytes.fromhex(command.new_key))
            self.current = [*(key for key in self.current if key not in (old, new)), new]
            self.retired.append(old)
