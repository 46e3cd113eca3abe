"""MODEL.ewb: a zip of a manifest, an int8 model, self-test vectors and a signature."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from firmware.errors import FirmwareError
from firmware.keys import signer_of
from firmware.manifest import FORMAT_VERSIONS, Manifest

MAX_BYTES = 64 << 20  # packed, and again unpacked
MODEL = "model.tflite"
SELFTEST_INPUTS = "selftest/inputs.npy"
SELFTEST_SCORES = "selftest/scores.npy"
_PAYLOAD = {MODEL, SELFTEST_INPUTS, SELFTEST_SCORES}
_MANIFEST = "manifest.json"
_SIGNATURE = "manifest.sig"
_MAX_MANIFEST_BYTES = 8 << 20
_MAX_MEMBERS = 64  # with room for a later format's, which should be told to upgrade
_DIRECTORY_ENTRY = b"PK\x01\x02"
_PLAIN_MEMBER = re.compile(r"(\w+/)?(\w[\w.-]*)?")
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)


@dataclass(frozen=True)
class Bundle:
    """A model with its manifest, its self-test vectors and, once it is signed, its signature."""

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
    """Reads a file, but no more of it than it takes to see that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def read_bundle(path: Path) -> Bundle:
    """For a workstation's commands: the hashes are checked, the signature is not."""
    return unpack(read_bytes(path), str(path))


def unpack(data: bytes, name: str, trusted: Sequence[Ed25519PublicKey] | None = None) -> Bundle:
    """Check a bundle's hashes and, if `trusted` is given, that one of those keys signed it."""
    _check_size(len(data), name)
    try:
        # zipfile would first make an object of each entry, and a million fit in a bundle's size.
        if data.count(_DIRECTORY_ENTRY) > _MAX_MEMBERS:
            raise zipfile.BadZipFile("too many members")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _unpack(archive, name, trusted)
    except _DAMAGED_ZIP as error:
        raise FirmwareError(f"{name}: not a bundle, or damaged ({str(error)[:100]}); copy it again") from error


def _unpack(archive: zipfile.ZipFile, name: str, trusted: Sequence[Ed25519PublicKey] | None) -> Bundle:
    """Nothing but the manifest is unpacked, and nothing is parsed, before the signature has been checked."""
    names = archive.namelist()
    _check_size(sum(entry.file_size for entry in archive.infolist()), name)
    strays = [each for each in names if not _PLAIN_MEMBER.fullmatch(each) or names.count(each) > 1]
    if strays:
        raise FirmwareError(f"{name}: has a member {strays[0][:60]!r}, which no bundle has; do not use it")
    if _MANIFEST not in names:
        raise FirmwareError(f"{name}: has no {_MANIFEST}; bundles come from `edgewarden quantize`")
    manifest_bytes = _read(archive, _MANIFEST, _MAX_MANIFEST_BYTES)
    signature = _read(archive, _SIGNATURE, _MAX_MANIFEST_BYTES) if _SIGNATURE in names else None
    if trusted is not None:
        if signature is None:
            raise FirmwareError(f"{name}: not signed; run `edgewarden sign` with a key that the device trusts")
        if not signer_of(manifest_bytes, signature, trusted):
            raise FirmwareError(f"{name}: not signed by any of trusted_keys, or changed since; sign it again")
    manifest = _parse_manifest(manifest_bytes, name)
    members = {each: _read(archive, each, MAX_BYTES) for each in names if each not in (_MANIFEST, _SIGNATURE)}
    if set(members) != _PAYLOAD or _digests(members) != manifest.sha256:
        raise FirmwareError(f"{name}: its contents do not match its manifest; copy or quantize it again")
    return Bundle(name, manifest, manifest_bytes, members, signature)


def _check_size(size_bytes: int, name: str) -> None:
    if size_bytes > MAX_BYTES:
        raise FirmwareError(f"{name}: larger than a bundle may be ({MAX_BYTES >> 20} MiB)")


def _read(archive: zipfile.ZipFile, member: str, limit_bytes: int) -> bytes:
    entry = archive.getinfo(member)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("unknown compression")
    if entry.file_size > limit_bytes:
        raise zipfile.BadZipFile(f"{member} is over {limit_bytes >> 20} MiB")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)  # never more than it declares


def _parse_manifest(data: bytes, name: str) -> Manifest:
    try:
        fields = json.loads(data)
        version = fields["format_version"]
        if version not in FORMAT_VERSIONS:
            raise FirmwareError(f"{name}: format {version!r:.20} is not known here; upgrade Edgewarden")
        return Manifest.model_validate(fields)
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise FirmwareError(f"{name}: its manifest is not valid; quantize it again") from error


def _digests(members: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
