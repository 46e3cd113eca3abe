"""Commands that change a device's models or keys: signed, for one device, and good for one use."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, StrictBool, StrictInt, model_validator

from firmware import keys
from firmware.atomic import make_folder, sync_folder
from firmware.bundle import MAX_BYTES
from firmware.errors import FirmwareError
from firmware.manifest import Record

Kind = Literal["flash", "rollback", "rotate"]
KINDS = get_args(Kind)
PLAIN_TEXT = r"^[^\x00-\x1f\x7f-\x9f]{1,64}$"
MAX_SEQUENCE = 2**53 - 1  # the largest that JavaScript reads exactly
_HEX_32_BYTES = "^[0-9a-f]{64}$"
_PURPOSE = b"edgewarden command\n"  # a manifest starts with a brace, so neither's signature fits the other


class SignedCommand(Record):
    """A flash, rollback or key rotation, with a signature over its other fields."""

    command: Kind
    device: str = Field(pattern=PLAIN_TEXT)
    sequence: StrictInt = Field(ge=1, le=MAX_SEQUENCE)
    monitor: str = Field(default="*", pattern=PLAIN_TEXT)
    application: str | None = Field(default=None, pattern=PLAIN_TEXT)
    sha256: str | None = Field(default=None, pattern=_HEX_32_BYTES, description="Of the whole bundle.")
    size_bytes: StrictInt | None = Field(default=None, ge=1, le=MAX_BYTES)
    downgrade: StrictBool = False
    model: str | None = Field(
        default=None, pattern=PLAIN_TEXT, description="Roll back only monitors that have this version."
    )
    new_key: str | None = Field(default=None, pattern=_HEX_32_BYTES, description="A raw Ed25519 public key.")
    signature: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{128}$",
        description="Ed25519, over 'edgewarden command', a line feed, and the other fields as ASCII JSON with sorted "
        "keys and no spaces.",
    )

    @model_validator(mode="after")
    def _has_its_own_fields(self) -> "SignedCommand":
        is_flash = self.command == "flash"
        flash_fields = (self.application, self.sha256, self.size_bytes)
        if any((field is not None) != is_flash for field in flash_fields):
            raise ValueError("flash needs application, sha256 and size_bytes, and no other command takes them")
        has_new_key = self.new_key is not None
        is_rotation = self.command == "rotate"
        if has_new_key != is_rotation:
            raise ValueError("rotate needs new_key, and no other command takes it")
        if (self.model and self.command != "rollback") or (self.downgrade and not is_flash):
            raise ValueError("only rollback takes a model, and only flash a downgrade")
        return self

    def signed(self, key: Ed25519PrivateKey) -> "SignedCommand":
        return self.model_copy(update={"signature": key.sign(self._message()).hex()})

    def signer(self, trusted: Sequence[Ed25519PublicKey]) -> Ed25519PublicKey | None:
        return keys.signer_of(self._message(), bytes.fromhex(self.signature or ""), trusted)

    def pack(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()

    def _message(self) -> bytes:
        fields = self.model_dump(exclude_unset=True, exclude={"signature"})
        return _PURPOSE + json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


class SequenceStore:
    """Stores the sequence number of the last signed command that was handled, so that none is replayed.

    The number is an empty file's name, which can be written even on a full disk.
    """

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "commands"
        self.last = max((int(path.name) for path in self._folder.glob("*") if path.name.isdecimal()), default=0)

    def enter(self, sequence: int) -> None:
        self.last = sequence
        entry = self._folder / str(sequence)
        try:
            make_folder(self._folder)
            entry.touch()
            sync_folder(self._folder)
        except OSError as error:
            raise FirmwareError(f"{entry}: cannot be written ({error.strerror})") from error
        with suppress(OSError):
            for older in set(self._folder.iterdir()) - {entry}:
                older.unlink()
