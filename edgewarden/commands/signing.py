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
    print(f"Keep {private_path} secret. List {public_path} in each new device's trusted_keys.")
    print("To change the key of devices that have one, use `rotate`.")


def sign(
    model: Model, key: Annotated[Path, typer.Option(metavar="NAME.key", help="A private key from `keygen`.")]
) -> None:
    """Sign a bundle in place, replacing any signature."""
    write_file(model.resolve(), read_bundle(model).signed(keys.load_private(key)).pack())
    print(f"Signed {model} with {key}")
