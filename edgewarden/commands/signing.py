"""The `keygen` and `sign` commands."""

from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.options import Model
from firmware import keys
from firmware.atomic import write_file
from firmware.bundle import read_bundle


def keygen(out: Annotated[Path, typer.Option(metavar="NAME", help="The two files' name, without a suffix.")]) -> None:
    """Make a signing key, NAME.key, and NAME.pub for devices to trust."""
    private_path, public_path = keys.generate(out)
    print(f"Made the key {keys.fingerprint(keys.load_public(public_path))}.")
    print(f"Keep {private_path} secret. List {public_path} in each new device's trusted_keys.")
    print("To change the key of devices that have one, use `rotate`.")


def sign(
    model: Model, key: Annotated[Path, typer.Option(metavar="NAME.key", help="A private key from `keygen`.")]
) -> None:
    """Sign a bundle in place, replacing any signature."""
    bundle = read_bundle(model)
    private_key = keys.load_private(key)
    write_file(model.resolve(), bundle.signed(private_key).pack())
    print(f"Signed {model} with {key}, the key {keys.fingerprint(private_key.public_key())}")
