"""The reaction time for the training report, before there is an int8 model or a fitted rule."""

from typing import Any

import numpy as np

from edge_app.core.ewma import Q15
from edge_app.core.interfaces import Features
from firmware.manifest import Q15_ONE, AlarmRule
from training.devices import predict
from training.sound.augment import Mixer
from training.sound.data import TrainingSet
from training.traces import trace_of, try_rule

_ONSETS = 20


def float_reaction(network: Any, data: TrainingSet[Any], mixer: Mixer, confirm_s: float) -> dict[str, Any]:
    rule = AlarmRule(
        alpha_q15=Q15_ONE, on_q15=Q15_ONE // 2, off_q15=Q15_ONE // 4, hold_ms=0, confirm_ms=round(1000 * confirm_s)
    )

    def score(features: Features) -> Q15:
        return np.rint(Q15_ONE * predict(network, features)).astype(np.int32)

    with_no_machine = data.with_no_machine
    streams = mixer.streams(with_no_machine.labels, _ONSETS, confirm_s)
    traces = [
        trace_of(stream, data.application, score, with_no_machine.labels, with_no_machine.normal) for stream in streams
    ]
    unsmoothed = [trace.fault_scores_q15.tolist() for trace in traces]
    tally = try_rule(rule, traces, unsmoothed, with_no_machine.normal, data.application.hop_s)
    return {key: value for key, value in tally.figures().items() if key in ("faults", "missed", "reaction_ms")}
