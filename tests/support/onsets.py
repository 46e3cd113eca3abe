"""A stream of cutting sound in which faults begin at known times."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_app.apps.scalpel.application import Scalpel
from edge_app.apps.sound.application import AudioSpec
from firmware.bundle import Bundle
from hw.source import Samples
from training.alarm_scoring import Span
from training.scalpel import simulator
from training.sound.clips import load_clips
from training.sound.recordings import find_recordings

_BEFORE_S = (1.1, 1.3)  # long enough for an alarm to clear; the spread puts onsets anywhere in a hop
_FAULT_S = 0.4
_ONSETS_PER_BLADE = 4


def onset_stream(
    bundle: Bundle, onsets: int, rng: np.random.Generator, data: Path | None = None, before: str = "stable"
) -> tuple[Samples, list[Span]]:
    audio_spec = Scalpel(bundle.manifest.front_end).audio_spec
    faults = bundle.manifest.faults
    plan = [
        piece
        for onset in range(onsets)
        for piece in ((before, rng.uniform(*_BEFORE_S)), (faults[onset % len(faults)], _FAULT_S))
    ]
    pieces = _spliced(plan, data, audio_spec, rng) if data else _simulated(plan, rng)
    edges_s = np.cumsum([0, *map(len, pieces)]) / audio_spec.rate_hz
    spans = [Span(edges_s[index], edges_s[index + 1], label) for index, (label, _) in enumerate(plan)]
    return np.concatenate(pieces), spans


def _simulated(plan: Sequence[tuple[str, float]], rng: np.random.Generator) -> list[Samples]:
    pieces = []
    for first in range(0, len(plan), 2 * _ONSETS_PER_BLADE):
        sound, spans = simulator.record(rng, plan[first : first + 2 * _ONSETS_PER_BLADE])
        pieces += np.split(sound, [round(span.start_s * simulator.RATE_HZ) for span in spans[1:]])
    return pieces


def _spliced(
    plan: Sequence[tuple[str, float]], data: Path, audio_spec: AudioSpec, rng: np.random.Generator
) -> list[Samples]:
    recordings = find_recordings(data)
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    clips = load_clips(recordings, labels, audio_spec)
    pieces = []
    for label, seconds in plan:
        length = round(seconds * audio_spec.rate_hz)
        choices = [clip.samples for clip in clips if labels[clip.label] == label and len(clip.samples) >= length]
        samples = choices[rng.integers(len(choices))]
        start = rng.integers(len(samples) - length + 1)
        pieces.append(np.asarray(samples[start : start + length]))
    return pieces
