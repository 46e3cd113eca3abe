"""Other releases of one model, for trying updates."""

from pathlib import Path

from firmware import keys
from firmware.bundle import Bundle


def release(bundle: Bundle, key: Path, path: Path, version: str, **changes: object) -> Path:
    """The bundle under another version, with these fields of its manifest changed."""
    manifest = bundle.manifest.model_copy(update={"model_version": version, **changes})
    path.write_bytes(Bundle.create(path.name, manifest, bundle.members).signed(keys.load_private(key)).pack())
    return path


def false_alarming(bundle: Bundle, key: Path, path: Path, version: str) -> Path:
    """It takes normal input for a fault, and still passes its self-test."""
    return release(bundle, key, path, version, normal=[])
