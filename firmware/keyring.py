"""The keys that a device trusts: those of its config, each replaced by whichever it has named as its successor."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from firmware import keys
from firmware.atomic import sync_folder, write_file
from firmware.errors import FirmwareError
from firmware.signed import SignedCommand


class Keyring:
    """Loads the trusted keys and applies the stored rotations to them.

    Rotations are stored as they were signed, so whoever can write the state folder still cannot add a key.
    A rotation's file is named after the key that it withdraws. So damage cannot bring that key back, and a
    rotation whose key has left `trusted_keys` is not taken for a damaged one.
    """

    def __init__(self, state_dir: Path, trusted_keys: Sequence[Path]) -> None:
        self._folder = state_dir / "keys"
        self.current: list[Ed25519PublicKey] = []  # none while anything is damaged
        self.retired: list[Ed25519PublicKey] = []  # good only for the bundles that are in their slots already
        self.damaged: dict[Path, str] = {}  # each with a line that says how to mend it
        self._full_names: dict[Path, Path] = {}
        for path in trusted_keys:
            try:
                self.current.append(keys.load_public(path))
            except OSError as error:
                self.damaged[path] = f"{path}: {error.strerror}; put the key back, or take it out of trusted_keys"
            except FirmwareError as error:
                self.damaged[path] = str(error)
        self._apply_stored()
        if self.damaged:
            self.retired += self.current
            self.current = []

    @property
    def for_slots(self) -> list[Ed25519PublicKey] | None:
        """The keys for bundles that have been accepted before. None while damage hides which those are."""
        return None if self.damaged else [*self.current, *self.retired]

    def check_intact(self) -> None:
        if self.damaged:
            raise FirmwareError(f"no key is trusted until this is mended: {next(iter(self.damaged.values()))}")

    def rotate(self, command: SignedCommand) -> None:
        signer = command.signer(self.current)
        if signer:
            write_file(self._path_of(command, signer), command.pack())
            self._apply(command)

    def complete_names(self) -> None:
        """Renames the rotations that the first release stored under their number alone."""
        for path, full_name in self._full_names.items():
            with suppress(OSError):
                path.replace(full_name)
                sync_folder(self._folder)

    def _apply_stored(self) -> None:
        try:
            paths = sorted(path for path in self._folder.iterdir() if path.suffix == ".json")
        except FileNotFoundError:
            return
        except OSError as error:
            self.damaged[self._folder] = f"{self._folder}: {error.strerror}; see that it is a folder that can be read"
            return
        commands = [_read(path) for path in paths]
        for index, (path, command) in enumerate(zip(paths, commands, strict=True)):
            signer = self._apply(command) if command else None
            withdrawn = path.stem.partition(".")[2]
            if command and signer:
                if not withdrawn:
                    self._full_names[path] = self._path_of(command, signer)
            elif withdrawn:
                if withdrawn in map(keys.fingerprint, self.current):
                    self.damaged[path] = _how_to_mend(path, "start the device again")
            elif not self._are_all_successors(commands[index:]):
                self.damaged[path] = _how_to_mend(path, "only then delete this file, and start the device again")

    def _are_all_successors(self, commands: Sequence[SignedCommand | None]) -> bool:
        """If so, the config names the new keys itself, and no key in it can be one that these withdraw."""
        successors = {command.new_key for command in commands if command}
        return all(key.public_bytes_raw().hex() in successors for key in self.current)

    def _apply(self, command: SignedCommand) -> Ed25519PublicKey | None:
        """Applies a rotation, and returns the key that it withdraws."""
        old = command.signer(self.current)
        if not (old and command.new_key):
            return None
        new = Ed25519PublicKey.from_public_bytes(bytes.fromhex(command.new_key))
        self.current = [*(key for key in self.current if key not in (old, new)), new]
        self.retired.append(old)
        return old

    def _path_of(self, command: SignedCommand, signer: Ed25519PublicKey) -> Path:
        return self._folder / f"{command.sequence:016}.{keys.fingerprint(signer)}.json"


def _read(path: Path) -> SignedCommand | None:
    try:
        return SignedCommand.model_validate_json(path.read_bytes())
    except (ValueError, OSError):
        return None


def _how_to_mend(path: Path, last_step: str) -> str:
    return (
        f"{path}: this key rotation is damaged; in trusted_keys, replace the old key with the one that you sign with "
        f"now, {last_step}, and flash a bundle that it has signed"
    )
