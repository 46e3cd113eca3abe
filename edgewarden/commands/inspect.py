"""The `inspect` command, which describes a bundle."""

import json

from edgewarden.commands.options import AsJson, Model
from edgewarden.commands.text.bundles import describe_bundle
from firmware.bundle import read_bundle


def inspect(model: Model, as_json: AsJson = False) -> None:
    """Show what a bundle holds, and the figures measured at its release."""
    bundle = read_bundle(model)
    fields = {**bundle.manifest.model_dump(), "signed": bundle.signature is not None}
    print(json.dumps(fields) if as_json else describe_bundle(bundle))
