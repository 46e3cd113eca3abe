"""From a run to a bundle."""

import hashlib
import logging
import sys
from datetime import datetime, timezone

import numpy as np
from tqdm import tqdm

from edge_app.applications import APPLICATIONS
from edge_app.ewma import Q15
from edge_app.frontend import Application
from edge_app.inference import Int8Model
from edge_app.selftest import make_vectors, score_raw
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Manifest
from quantize import gate
from quantize.alarm_fit import Trace, fit_rule
from quantize.convert import convert
from training.applications import recipe_of
from training.metrics import classification_figures
from training.recipe import LabelledStream
from training.run import WEIGHTS, Run

log = logging.getLogger(__name__)


def release(run: Run, name: str) -> Bundle:
    """An unsigned bundle. Raises GateError with the reason if the model is not fit for a device."""
    try:
        return _release(run, name)
    except gate.GateError as error:
        raise gate.GateError(f"{run.folder}: no bundle was written, because {error}") from error


def _release(run: Run, name: str) -> Bundle:
    info = run.info
    recipe = recipe_of(info.application)
    data = recipe.release_data(run)
    application = APPLICATIONS[info.application](info.front_end)
    is_fault = np.array([label not in info.normal for label in info.labels])

    def checked_int8(weights: str) -> tuple[bytes, Q15, gate.Flags]:
        log.info("Converting %s to int8", weights)
        calibration, examples = application.features(data.calibration), application.features(data.examples)
        content, float_scores = convert(run, weights, calibration, examples)
        gate.check_runs(content, {label: application.features(raw[None])[0] for label, raw in data.extremes.items()})
        scores_q15 = score_raw(application, Int8Model(content, name), data.examples)
        float_right = float_scores.argmax(axis=1) == data.truth
        gate.check_int8_loss(float_right, scores_q15.argmax(axis=1) == data.truth)
        gate.check_tells_faults(is_fault[data.truth], is_fault[scores_q15.argmax(axis=1)])
        return content, scores_q15, float_right

    content, scores_q15, float_right = checked_int8(WEIGHTS)
    model, predicted = Int8Model(content, name), scores_q15.argmax(axis=1)
    streams = tqdm(data.streams, desc="Fitting the alarm rule", unit="stream", file=sys.stderr, disable=None)
    traces = [_trace(stream, application, model, is_fault) for stream in streams]
    rule, tally = fit_rule(traces, info.normal, application.hop_s, recipe.reaction_budget_s)
    gate.check_alarm_is_useful(tally)
    if info.refit:  # it has heard the validation data, so the rule and the figures stay those of the first network
        content, scores_q15, _ = checked_int8(run.final_weights)

    # Each label's clearest example: an uncertain one would differ between runtimes by rounding alone.
    clearest = scores_q15.argmax(axis=0)
    manifest = Manifest(
        model_version=f"{datetime.now(timezone.utc):%Y%m%d.%H%M%S}-{hashlib.sha256(content).hexdigest()[:8]}",
        application=info.application,
        data=info.data,
        labels=info.labels,
        normal=info.normal,
        front_end=info.front_end,
        hop_ms=round(1000 * application.hop_s, 3),
        alarm_rule=rule,
        figures={
            "refit": info.refit,
            "float_accuracy": round(float(float_right.mean()), 5),
            **classification_figures(data.truth, predicted, info.labels),
            **tally.figures(data.distinct_normal_s),
        },
    )
    return Bundle.create(
        name, manifest, {MODEL: content, **make_vectors(data.examples[clearest], scores_q15[clearest])}
    )


def _trace(stream: LabelledStream, application: Application, model: Int8Model, is_fault: gate.Flags) -> Trace:
    front_end = application.front_end(None)
    times_s, scores_q15 = [], []
    for block in stream.blocks:
        for window in front_end.push(block):
            if window.features is not None:
                times_s.append(window.at_s)
                scores_q15.append(model.scores_q15(window.features))
    return Trace(times_s, np.array(scores_q15, np.int32).reshape(-1, len(is_fault))[:, is_fault], stream.spans)
