"""From a run to a bundle."""

import hashlib
import logging
from dataclasses import replace
from datetime import datetime, timezone

from edge_app.core.applications import application_named
from edge_app.core.ewma import Q15
from edge_app.core.inference import Int8Model
from edge_app.core.interfaces import Application, Features
from edge_app.offline.selftest import make_vectors, score_features, score_raw
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Manifest
from quantize import gate
from quantize.box_validator import BoxValidator
from quantize.convert import convert
from quantize.item_validator import ItemValidator
from quantize.label_validator import StreamValidator
from quantize.validator import Validator
from training.applications import recipe_of
from training.recipe import BoxData, ItemData, StreamData, refuse_sound_options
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


def _validator_for(data: ItemData | BoxData, info: RunInfo, application: Application) -> Validator:
    if isinstance(data, BoxData):
        return BoxValidator(data, info)
    return StreamValidator(data, info, application) if isinstance(data, StreamData) else ItemValidator(data, info)


def _release(run: Run, name: str, reaction_s: float | None) -> Bundle:
    info = run.info
    data = recipe_of(info.application).release_data(run)
    if not isinstance(data, StreamData):
        refuse_sound_options(info.application, reaction_ms=reaction_s)
    elif reaction_s:
        data = replace(data, timing=replace(data.timing, reaction_budget_s=reaction_s, is_user_budget=True))
    application = application_named(info.application, info.front_end)
    validator = _validator_for(data, info, application)
    calibration, examples = application.features(data.calibration), application.features(data.examples)
    extremes = {label: application.features(raw[None])[0] for label, raw in data.extremes.items()}

    def checked_int8(weights: str) -> tuple[bytes, Features, Q15]:
        log.info("Converting %s to int8", weights)
        content, float_scores = convert(run, weights, calibration, examples)
        gate.check_runs(content, extremes)
        scores_q15 = score_features(Int8Model(content, name), examples)
        validator.check(float_scores, scores_q15)
        return content, float_scores, scores_q15

    content, float_scores, scores_q15 = checked_int8(WEIGHTS)
    rule, figures = validator.fit(Int8Model(content, name), float_scores, scores_q15)
    if info.refit:  # it has learnt the validation data, so the rule and the figures stay those of the first network
        content, _, scores_q15 = checked_int8(run.final_weights)

    manifest = Manifest(
        model_version=f"{datetime.now(timezone.utc):%Y%m%d.%H%M%S}-{hashlib.sha256(content).hexdigest()[:8]}",
        application=info.application,
        data=info.data,
        labels=info.labels,
        normal=info.normal,
        normal_for_s=info.normal_for_s,
        front_end=info.front_end,
        hop_ms=round(1000 * application.hop_s, 3),
        alarm_rule=rule,
        familiar=info.familiar,
        figures={"refit": info.refit, "invented": info.invented, **figures},
    )
    inputs = validator.selftest_inputs(scores_q15)
    vectors = make_vectors(inputs, score_raw(application, Int8Model(content, name), inputs))
    bundle = Bundle.create(name, manifest, {MODEL: content, **vectors})
    gate.check_flashes(bundle)
    return bundle
