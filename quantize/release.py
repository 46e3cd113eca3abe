"""From a run to a bundle: convert to int8, pass the release gate, fit the alarm rule and measure it."""

import hashlib
import logging
from dataclasses import replace
from datetime import datetime, timezone

from edge_app.core.applications import application_named
from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Application
from edge_app.offline.selftest import make_vectors, score_features, score_raw
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Manifest
from quantize import gate
from quantize.box_validator import BoxValidator
from quantize.convert import convert
from quantize.item_validator import ItemValidator
from quantize.stream_validator import StreamValidator
from quantize.validator import ConvertedModel, Validator
from training.applications import recipe_of
from training.images.holdout import BoxData
from training.recipe import ReleaseData
from training.release_data import ItemData, StreamData
from training.request import refuse_sound_options
from training.run import WEIGHTS, Run, RunInfo

log = logging.getLogger(__name__)


def release(run: Run, name: str, reaction_s: float | None = None) -> Bundle:
    """An unsigned bundle. Raises GateError with the reason if the model is not fit for a device.

    `reaction_s` takes the place of the application's own budget.
    """
    try:
        return _release(run, name, reaction_s)
    except gate.GateError as error:
        raise gate.GateError(f"{run.folder}: no bundle was written, because {error}") from error


def _validator_for(data: ReleaseData, info: RunInfo, application: Application) -> Validator:
    if isinstance(data, StreamData):
        return StreamValidator(data, info, application)
    if isinstance(data, ItemData):
        return ItemValidator(data, info)
    if isinstance(data, BoxData):
        return BoxValidator(data, info)
    raise TypeError(f"release_data must return StreamData, ItemData or BoxData, not {type(data).__name__}")


def _release(run: Run, name: str, reaction_s: float | None) -> Bundle:
    info = run.info
    data = recipe_of(info.application).release_data(run)
    if not isinstance(data, StreamData):
        refuse_sound_options(info.application, reaction_ms=reaction_s)
    elif reaction_s:
        data = replace(data, timing=replace(data.timing, reaction_budget_s=reaction_s, is_user_budget=True))
    application = application_named(info.application, info.front_end)
    validator = _validator_for(data, info, application)
    calibration = application.features(data.calibration)
    examples = application.features(data.examples)
    extremes = {label: application.features(raw[None])[0] for label, raw in data.extremes.items()}

    def checked_int8(weights: str) -> ConvertedModel:
        log.info("Converting %s to int8", weights)
        content, float_scores = convert(run, weights, calibration, examples)
        gate.check_runs(content, extremes)
        model = ConvertedModel(content, score_features(Int8Model(content, name), examples), float_scores)
        validator.check(model)
        return model

    # A refitted network has learnt the validation data, so the rule and the figures are those of the first.
    validated = checked_int8(WEIGHTS)
    rule, figures = validator.fit_rule(validated)
    released = validated
    if info.refit:
        released = checked_int8(run.final_weights)

    digest = hashlib.sha256(released.content).hexdigest()
    manifest = Manifest(
        model_version=f"{datetime.now(timezone.utc):%Y%m%d.%H%M%S}-{digest[:8]}",
        application=info.application,
        data=info.data,
        labels=info.labels,
        normal=info.normal,
        normal_for_s=info.normal_for_s,
        front_end=info.front_end,
        hop_ms=round(1000 * application.hop_s, 3),
        alarm_rule=rule,
        familiar=info.familiar,
    )
    figures |= validator.monitor_figures(Bundle.create(name, manifest, {MODEL: validated.content}))
    manifest = manifest.model_copy(update={"figures": {"refit": info.refit, "invented": info.invented, **figures}})

    inputs = validator.selftest_inputs(released)
    vectors = make_vectors(inputs, score_raw(application, Int8Model(released.content, name), inputs))
    bundle = Bundle.create(name, manifest, {MODEL: released.content, **vectors})
    gate.check_flashes(bundle)
    return bundle
