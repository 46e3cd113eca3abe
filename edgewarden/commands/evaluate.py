"""The `evaluate` command, which scores a bundle, a baseline or both on labelled data."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from edge_app.core.baseline.record import Baseline, is_baseline_file
from edgewarden.commands.options import AsJson, BaselineBeside, ModelOrBaseline
from edgewarden.commands.text.figures import describe_change, describe_figures
from edgewarden.commands.training_options import Data, Normal, Unlabelled
from edgewarden.model_files import read_model_and_baseline
from firmware.bundle import Bundle
from hw.errors import InputError


def evaluate(
    model: ModelOrBaseline,
    data: Data,
    baseline: BaselineBeside = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD", help="Compare it with this earlier bundle or baseline.")
    ] = None,
    normal: Normal = None,
    unlabelled: Unlabelled = None,
    as_json: AsJson = False,
) -> None:
    """Score a bundle, a baseline or both on labelled recordings.

    With a baseline, a label that no model knows is a fault, unless --normal names it.
    """
    bundle, learnt = read_model_and_baseline(model, baseline)
    if normal and not learnt:
        raise InputError("--normal is for a baseline; a model knows its own normal labels")
    old_bundle = None
    old_learnt = None
    if against and bundle and is_baseline_file(against):
        old_bundle, old_learnt = read_model_and_baseline(model, against)
    elif against:
        old_bundle, old_learnt = read_model_and_baseline(against, baseline)
    if bundle and old_bundle and old_bundle.manifest.application != bundle.manifest.application:
        application = old_bundle.manifest.application
        raise InputError(f"{against}: is a {application} model; compare with one of {bundle.manifest.application}")
    figures = _figures(bundle, learnt, old_bundle, data, unlabelled, normal or [])
    if against:
        figures["against"] = _figures(old_bundle, old_learnt, bundle, data, unlabelled, normal or [])
    text = describe_change(figures["against"], figures) if against else describe_figures(figures)
    print(json.dumps(figures) if as_json else f"On {figures['data']} data:\n{text}")


def _figures(
    bundle: Bundle | None,
    baseline: Baseline | None,
    rival: Bundle | None,
    data: Path,
    unlabelled: str | None,
    normal: Sequence[str],
) -> dict[str, Any]:
    from training.applications import recipe_of  # these need the `train` extra
    from training.sound.evaluate import evaluate_sound

    rival_manifest = rival.manifest if rival else None
    if bundle and not baseline:
        return recipe_of(bundle.manifest.application).evaluate(bundle, data, unlabelled, rival_manifest)
    return evaluate_sound(bundle, data, unlabelled, rival_manifest, baseline, normal)
