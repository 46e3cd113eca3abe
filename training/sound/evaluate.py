"""Scores a bundle on labelled recordings, through the device's own core."""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from edge_app.apps.sound.application import AudioSpec
from edge_app.core.monitor import Monitor, Step
from firmware.bundle import Bundle
from firmware.labels import label_key
from firmware.manifest import UNUSUAL, Manifest
from hw.errors import InputError
from hw.source import SoundBlock
from training.alarm_scoring import AlarmTally, LabelledStream, Span, score_stream
from training.folders import choose_split, is_simulated
from training.labels import check_known, spellings
from training.metrics import classification_figures
from training.sound.disk import DiskSound, pieces
from training.sound.recordings import find_recordings

_SLACK_S = 1e-6  # times are sums of floats
_JOINED_S = 0.01  # spans this close were meant to touch


def evaluate_sound(
    bundle: Bundle, audio_spec: AudioSpec, data: Path, unlabelled: str | None, rival: Manifest | None = None
) -> dict[str, Any]:
    """The figures of `evaluate` for a sound model: how it labels windows, and how its alarm does."""
    data = choose_split(data, "test")
    recordings = find_recordings(data, unlabelled)
    labels = bundle.manifest.labels
    known = _model_labels(bundle.manifest, rival, {span.label for each in recordings for span in each.spans})
    for recording in recordings:
        audio_spec.check_length(recording.duration_s, recording.path)
        audio_spec.check_rate(recording.rate_hz, recording.path)
        check_known((span.label for span in recording.spans), known, labels, recording.path)
    scorer = _Scorer(Monitor(bundle), audio_spec)
    mistakes = {}
    for recording in tqdm(recordings, desc="Evaluating", unit="file", file=sys.stderr, disable=None):
        sound = DiskSound.open(recording.path)
        before = scorer.mistakes
        for stretch in _stretches([span._replace(label=known[label_key(span.label)]) for span in recording.spans]):
            scorer.score(sound, stretch)
        wrong = scorer.mistakes - before
        if wrong:
            mistakes[str(recording.path)] = dict(wrong)
    if not scorer.answers:
        raise InputError(f"{data}: no labelled span holds {audio_spec.window_s:.2f} s of sound; label longer spans")
    truth, predicted, fault_scores = np.array(list(scorer.answers)).T
    counts = list(scorer.answers.values())
    is_fault = np.isin(labels, bundle.manifest.faults)[truth]
    auc = roc_auc_score(is_fault, fault_scores, sample_weight=counts) if 0 < is_fault.mean() < 1 else None
    return {
        "data": "simulated" if any(is_simulated(recording.path) for recording in recordings) else "real",
        **classification_figures(truth, predicted, labels, counts),
        "auc": None if auc is None else round(float(auc), 5),
        **scorer.tally.figures(),
        "mistakes": mistakes,
        "silent_s": round(scorer.silent_s, 3),
    }


def _model_labels(manifest: Manifest, rival: Manifest | None, found: set[str]) -> dict[str, str]:
    """By key, the model's label for each of the data's. One that it lacks has at least to be on the right side."""
    known = {label_key(label): UNUSUAL for label in found} if manifest.faults == [UNUSUAL] else {}
    if rival:
        normal_label = (manifest.lasting_normal or manifest.normal)[-1]
        for label in rival.labels:
            known[label_key(label)] = normal_label if label in rival.normal else manifest.faults[0]
    return known | spellings(manifest.labels)


def _stretches(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """Runs of spans that touch. The sound between runs is left out."""
    stretch: list[Span] = []
    for span in spans:
        if stretch and span.start_s > stretch[-1].end_s + _JOINED_S:
            yield stretch
            stretch = []
        stretch.append(span)
    if stretch:
        yield stretch


class _Scorer:
    """Tallies the alarm, and counts the answers to windows that lie wholly within one span."""

    def __init__(self, monitor: Monitor, audio_spec: AudioSpec) -> None:
        self._monitor = monitor
        self._audio_spec = audio_spec
        self.answers: Counter[tuple[int, int, int]] = Counter()  # by true label, answer and the faults' score
        self._is_fault = np.isin(monitor.manifest.labels, monitor.manifest.faults)
        self.tally = AlarmTally()
        self.silent_s = 0.0

    @property
    def mistakes(self) -> Counter[str]:
        return Counter(false_alarms=self.tally.false_alarms, missed=self.tally.missed.total())

    def score(self, sound: DiskSound, spans: list[Span]) -> None:
        rate_hz = sound.rate_hz
        window_s = self._audio_spec.window_s
        first = round(spans[0].start_s * rate_hz)
        last = round(spans[-1].end_s * rate_hz)
        ends_s = [span.end_s + _SLACK_S for span in spans]
        next_window_s = 0.0

        def count_answer(step: Step) -> None:
            nonlocal next_window_s
            scores = step.scores_q15
            if scores is None:
                self.silent_s += self._audio_spec.hop_s
                return
            span = spans[min(bisect_left(ends_s, step.at_s), len(spans) - 1)]
            if step.at_s + 0.5 / rate_hz >= max(next_window_s, span.start_s + window_s):
                # Counted from when it was due, so that a long hop does not stretch the spacing.
                next_window_s = max(next_window_s, step.at_s - self._audio_spec.hop_s) + window_s / 4
                truth = self._monitor.manifest.labels.index(span.label)
                self.answers[truth, int(scores.argmax()), int(scores[self._is_fault].sum())] += 1

        blocks = (
            SoundBlock(samples[:, None], rate_hz, first / rate_hz + second)
            for second, samples in enumerate(pieces(sound[first:last], rate_hz))
        )
        score_stream(self._monitor, LabelledStream(blocks, spans), self.tally, count_answer)
