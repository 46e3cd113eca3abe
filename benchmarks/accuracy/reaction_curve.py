"""The scalpel's reaction against its false alarms, over many alarm rules and at each hop that a device may choose.

Reaction is as `replay` counts it, on simulated cuts. False alarms are in stable cutting with real noise.

python -m benchmarks.accuracy.reaction_curve MODEL.ewb NOISE_DIR PLOT.png [--minutes N] [--also SAME_NETWORK.ewb]...
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from scipy.ndimage import maximum_filter1d

from benchmarks.accuracy.false_alarms import noisy_cuts
from edge_app.apps.scalpel.application import Scalpel
from edge_app.core.inference import Int8Model
from edge_app.core.trigger import respaced
from edge_app.offline.selftest import score_features
from firmware.bundle import MODEL, Bundle, read_bundle
from firmware.manifest import Q15_ONE, AlarmRule
from hw.source import Samples
from tests.support.onsets import onset_stream
from tests.support.streams import in_blocks
from training.alarm_scoring import LabelledStream, Span
from training.report import new_figure
from training.scalpel.simulator import RATE_HZ
from training.traces import Trace, smooth, trace_of, try_rule

_TIME_CONSTANTS_MS = (1, 4, 7.5, 10, 12.5, 15, 20, 30, 50)
_ON_THRESHOLDS = (0.5, 0.6, 0.7, 0.78, 0.86, 0.92, 0.97)
_FAINT_Q15 = Q15_ONE // 10
_AROUND_S = 1.0


class Point(NamedTuple):
    """What one alarm rule achieves."""

    reaction_ms: float  # at p95
    false_alarms_per_hour: float


def _trace(bundle: Bundle, sounds: Iterable[Samples], spans: list[Span]) -> Trace:
    manifest = bundle.manifest
    score = partial(score_features, Int8Model(bundle.members[MODEL], bundle.name))
    stream = LabelledStream(in_blocks(sounds, RATE_HZ), spans)
    return trace_of(stream, Scalpel(manifest.front_end), score, manifest.labels, manifest.normal)


def _every(trace: Trace, hops: int, hop_s: float) -> Trace:
    """And only near a score that could matter to any rule, which saves nearly all of the time."""
    times_s = np.array(trace.times_s)[::hops]
    scores_q15 = trace.fault_scores_q15[::hops]
    matters = maximum_filter1d(scores_q15.sum(axis=1), round(2 * _AROUND_S / hop_s)) > _FAINT_Q15
    return replace(trace, times_s=times_s[matters].tolist(), fault_scores_q15=scores_q15[matters])


def _points(rules: list[AlarmRule], onsets: Trace, noisy: Trace, normal: list[str], hop_s: float) -> Iterator[Point]:
    """For rules that share their alpha."""
    smoothed = [(trace, smooth(trace, rules[0].alpha_q15)) for trace in (onsets, noisy)]
    for rule in rules:
        quick, calm = (try_rule(rule, [trace], [scores], normal, hop_s) for trace, scores in smoothed)
        reaction_ms = math.inf if quick.missed.total() else quick.reaction_ms(95) or math.inf
        yield Point(reaction_ms, round(calm.false_alarms / (calm.normal_s / 3600), 1))


def _front(points: Iterable[Point]) -> list[Point]:
    """Those that no other beats on both counts."""
    front: list[Point] = []
    for point in sorted(points):
        if not front or point.false_alarms_per_hour < front[-1].false_alarms_per_hour:
            front.append(point)
    return [point for point in front if math.isfinite(point.reaction_ms)]


def main(
    model: Path,
    noise: Path,
    plot: Path,
    minutes: int = 60,
    onsets: int = 200,
    seed: int = 903,
    also: list[Path] | None = None,
) -> None:
    bundle = read_bundle(model)
    rng = np.random.default_rng(seed)
    own_rule = bundle.manifest.alarm_rule
    own_hop_s = bundle.manifest.hop_ms / 1000
    normal = bundle.manifest.normal
    sound, spans = onset_stream(bundle, onsets, rng)
    traces = (
        _trace(bundle, [sound], spans),
        _trace(bundle, noisy_cuts(noise, minutes, rng), [Span(0, 60 * minutes, "stable")]),
    )
    figure = new_figure()
    axes = figure.subplots()
    for hops in (1, 2, 4):
        hop_s = hops * own_hop_s
        quick, calm = (_every(trace, hops, hop_s) for trace in traces)
        points: list[Point] = []
        for constant_ms in _TIME_CONSTANTS_MS:
            alpha_q15 = round(Q15_ONE * (1 - math.exp(-1000 * hop_s / constant_ms)))
            thresholds = ({"on_q15": round(on * Q15_ONE), "off_q15": round(on * Q15_ONE / 2)} for on in _ON_THRESHOLDS)
            rules = [own_rule.model_copy(update={"alpha_q15": alpha_q15, **each}) for each in thresholds]
            points += _points(rules, quick, calm, normal, hop_s)
        (own,) = _points([respaced(own_rule, own_hop_s, hop_s)], quick, calm, normal, hop_s)
        if hops == 1:
            for other in also or ():
                (point,) = _points([read_bundle(other).manifest.alarm_rule], quick, calm, normal, hop_s)
                print(json.dumps({other.name: point}))
        front = _front([*points, own])
        (line,) = axes.plot(*zip(*front, strict=True), ".-", label=f"a decision every {1000 * hop_s:g} ms")
        axes.plot(*own, "*", color=line.get_color(), markersize=14)
        print(json.dumps({"hop_ms": 1000 * hop_s, "bundle": own, "front": front}), flush=True)
    axes.plot([], [], "*", color="grey", markersize=12, label="the bundle's own rule")
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set(xlabel="reaction at p95, in ms", ylabel="false alarms an hour", ylim=(-0.3, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    typer.run(main)
