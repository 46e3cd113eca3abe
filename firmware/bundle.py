"""MODEL.ewb: a zip of a manifest, an int8 model, self-test vectors and a signature."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from firmware.errors import FirmwareError
from firmware.manifest import FORMAT_VERSION, Manifest

MAX_BYTES = 64 << 20  # packed, and again unpacked
MODEL = "model.tflite"
SELFTEST_INPUTS = "selftest/inputs.npy"
SELFTEST_SCORES = "selftest/scores.npy"
_PAYLOAD = {MODEL, SELFTEST_INPUTS, SELFTEST_SCORES}
_MANIFEST = "manifest.json"
_SIGNATURE = "manifest.sig"
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Bundle:
    name: str  # for messages
    manifest: Manifest
    manifest_bytes: bytes  # exactly what is signed
    members: Mapping[str, bytes]
    signature: bytes | None = None

    @classmethod
    def create(cls, name: str, manifest: Manifest, members: Mapping[str, bytes]) -> "Bundle":
        manifest = manifest.model_copy(update={"sha256": _digests(members)})
        return cls(name, manifest, manifest.model_dump_json(indent=1).encode(), members)

    def signed(self, key: Ed25519PrivateKey) -> "Bundle":
        return replace(self, signature=key.sign(self.manifest_bytes))

    def pack(self) -> bytes:
        members = {_MANIFEST: self.manifest_bytes, **self.members}
        if self.signature is not None:
            members[_SIGNATURE] = self.signature
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return packed.getvalue()


def read_bytes(path: Path) -> bytes:
    """No more of a file than it takes to see that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def read_bundle(path: Path) -> Bundle:
    """For a workstation's commands: the hashes are checked, the signature is not."""
    return unpack(read_bytes(path), str(path))


def unpack(data: bytes, name: str, trusted: Sequence[Ed25519PublicKey] | None = None) -> Bundle:
    """Check a bundle's hashes and, if `trusted` is given, that one of those keys signed it."""
    members = _unzip(data, name)
    manifest_bytes = members.pop(_MANIFEST)
    signature = members.pop(_SIGNATURE, None)
    if trusted is not None:
        if signature is None:
            raise FirmwareError(f"{name}: not signed; run `edgewarden sign` with a key that the device trusts")
        if not any(_verifies(key, signature, manifest_bytes) for key in trusted):
            raise FirmwareError(f"{name}: not signed by any of trusted_keys, or changed since; sign it again")
    manifest = _parse_manifest(manifest_bytes, name)
    if set(members) != _PAYLOAD or _digests(members) != manifest.sha256:
        raise FirmwareError(f"{name}: its contents do not match its manifest; copy or quantize it again")
    return Bundle(name, manifest, manifest_bytes, members, signature)


def _unzip(data: bytes, name: str) -> dict[str, bytes]:
    too_large = FirmwareError(f"{name}: larger than a bundle may be ({MAX_BYTES >> 20} MiB)")
    if len(data) > MAX_BYTES:
        raise too_large
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise too_large
            members = {}
            for entry in entries:
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile("unknown compression")
                with archive.open(entry) as member:
                    members[entry.filename] = member.read(entry.file_size)  # never more than it declares
    except _DAMAGED_ZIP as error:
        raise FirmwareError(f"{name}: not a bundle, or damaged ({error}); copy it again") from error
    if _MANIFEST not in members:
        raise FirmwareError(f"{name}: has no {_MANIFEST}; bundles come from `edgewarden quantize`")
    return members


def _parse_manifest(data: bytes, name: str) -> Manifest:
    try:
        fields = json.loads(data)
        if (version := fields["format_version"]) != FORMAT_VERSION:
            raise FirmwareError(f"{name}: format {version!r} is not known here; upgrade Edgewarden")
        return Manifest.model_validate(fields)
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise FirmwareError(f"{name}: its manifest is not valid; quantize it again") from error


def _verifies(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _digests(members: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
