"""A model's recorded scores, on which many alarm rules can be tried quickly.

A trial uses the device's own machine gate, EWMA and trigger. It leaves out the input check and the annunciator, so its
result is an estimate, good for choosing a rule. A bundle's figures come from `alarm_scoring.score_stream`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edge_app.core.ewma import Q15, Ewma
from edge_app.core.interfaces import Application, Features
from edge_app.core.machine_gate import MachineGate
from edge_app.core.site import DEFAULT_SITE
from edge_app.core.trigger import Trigger
from firmware.manifest import AlarmRule
from training.alarm_scoring import AlarmTally, LabelledStream, Span, note_change

_WINDOWS_AT_ONCE = 64

Smoothed = list[list[int]]


@dataclass(frozen=True)
class Trace:
    """A stream's decisions, before smoothing."""

    times_s: Sequence[float]
    fault_scores_q15: Q15  # (decisions, faults)
    spans: Sequence[Span]


def trace_of(
    stream: LabelledStream,
    application: Application,
    score: Callable[[Features], Q15],
    labels: Sequence[str],
    normal: Sequence[str],
) -> Trace:
    """Run the application's front end over the stream. `score` is the model, and takes a batch."""
    front_end = application.front_end(DEFAULT_SITE)
    pushed = (window for block in stream.blocks for window in front_end.push(block))
    windows = ((window.at_s, window.features) for window in pushed if window.features is not None)
    gate = MachineGate(labels, normal, application.hop_s)
    times_s: list[float] = []
    scores_q15: list[Q15] = []
    while batch := list(islice(windows, _WINDOWS_AT_ONCE)):
        times_s += [at_s for at_s, _ in batch]
        scores_q15 += map(gate.update, score(np.stack([features for _, features in batch])))
    by_label = np.array(scores_q15, np.int32).reshape(-1, len(labels))
    return Trace(times_s, by_label[:, ~np.isin(labels, normal)], stream.spans)


def smooth(trace: Trace, alpha_q15: int) -> Smoothed:
    ewma = Ewma(alpha_q15, trace.fault_scores_q15.shape[1])
    return [ewma.update(scores).tolist() for scores in trace.fault_scores_q15]


def try_rule(
    rule: AlarmRule, traces: Sequence[Trace], smoothed: Sequence[Smoothed], normal: Sequence[str], hop_s: float
) -> AlarmTally:
    """Score a rule on traces that were smoothed with its alpha."""
    tally = AlarmTally()
    for trace, scores in zip(traces, smoothed, strict=True):
        trigger = Trigger(rule, hop_s)
        changes_s: list[float] = []
        for at_s, fault_scores in zip(trace.times_s, scores, strict=True):
            trigger.update(fault_scores)
            note_change(changes_s, trigger.fault is not None, at_s)
        tally.add(trace.spans, normal, changes_s)
    return tally
