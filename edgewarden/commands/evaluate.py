"""The `evaluate` command, which scores a bundle on labelled data."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edgewarden.commands.options import AsJson, Model
from edgewarden.commands.text.figures import describe_change, describe_figures
from edgewarden.commands.training_options import Data, Unlabelled
from firmware.bundle import read_bundle
from hw.errors import InputError


def evaluate(
    model: Model,
    data: Data,
    against: Annotated[Path | None, typer.Option(metavar="OLD.ewb", help="Compare it with this bundle.")] = None,
    unlabelled: Unlabelled = None,
    as_json: AsJson = False,
) -> None:
    """Score a bundle on labelled recordings."""
    from training.applications import recipe_of

    bundle = read_bundle(model)
    old = read_bundle(against) if against else None
    application = bundle.manifest.application
    recipe = recipe_of(application)
    if old and old.manifest.application != application:
        raise InputError(f"{against}: is a {old.manifest.application} model; compare with one of {application}")
    figures = recipe.evaluate(bundle, data, unlabelled, old.manifest if old else None)
    if old:
        figures["against"] = recipe.evaluate(old, data, unlabelled, bundle.manifest)
    text = describe_change(figures["against"], figures) if old else describe_figures(figures)
    print(json.dumps(figures) if as_json else f"On {figures['data']} data:\n{text}")
