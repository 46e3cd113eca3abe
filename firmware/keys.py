"""Ed25519 keys, stored as PEM."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from firmware.atomic import write_file
from firmware.errors import FirmwareError

_PEM = serialization.Encoding.PEM
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)


def generate(name: Path) -> tuple[Path, Path]:
    """Write NAME.key, readable by its owner alone, and NAME.pub."""
    private_path = Path(f"{name}.key")
    public_path = Path(f"{name}.pub")
    for path in (private_path, public_path):
        if path.exists():
            raise FirmwareError(f"{path}: already exists, and devices may trust it; choose another name")
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    write_file(private_path, private, mode=0o600)
    write_file(public_path, public)
    return private_path, public_path


def load_private(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except _UNREADABLE:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise FirmwareError(f"{path}: not an Ed25519 private key; give the .key file from `edgewarden keygen`")
    return key


def load_public(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(path.read_bytes())
    except _UNREADABLE:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise FirmwareError(f"{path}: not an Ed25519 public key; give the .pub file from `edgewarden keygen`")
    return key


def signer_of(message: bytes, signature: bytes, trusted: Sequence[Ed25519PublicKey]) -> Ed25519PublicKey | None:
    for key in trusted:
        with suppress(InvalidSignature):
            key.verify(signature, message)
            return key
    return None


def fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]
