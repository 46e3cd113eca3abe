"""An estimate of the reaction time for the training report, before there is an int8 model or a fitted rule."""

from typing import Any

import numpy as np

from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Features
from firmware.manifest import Q15_ONE, AlarmRule
from training.devices import predict
from training.sound.augment import Mixer
from training.sound.plan import TrainingPlan
from training.sound.validation_streams import validation_streams
from training.traces import trace_of, try_rule
from training.weights import Network

_ONSETS = 20


def float_reaction(network: Network, plan: TrainingPlan, mixer: Mixer) -> dict[str, Any]:
    """Misses and reaction times of the float network, with no smoothing and the threshold at one half."""
    confirm_s = plan.timing.confirm_s
    rule = AlarmRule(
        alpha_q15=Q15_ONE, on_q15=Q15_ONE // 2, off_q15=Q15_ONE // 4, hold_ms=0, confirm_ms=round(1000 * confirm_s)
    )

    def score(features: Features) -> Q15:
        return np.rint(Q15_ONE * predict(network, features)).astype(np.int32)

    application = plan.data.application
    labels = plan.data.with_no_machine.labels
    normal = plan.data.with_no_machine.normal
    streams = validation_streams(
        mixer.sampler, application.audio_spec, labels, _ONSETS, confirm_s, plan.settings.gain_db
    )
    traces = [trace_of(stream, application, score, labels, normal) for stream in streams]
    unsmoothed = [trace.fault_scores_q15.tolist() for trace in traces]
    tally = try_rule(rule, traces, unsmoothed, normal, application.hop_s)
    return {key: value for key, value in tally.figures().items() if key in ("faults", "missed", "reaction_ms")}
