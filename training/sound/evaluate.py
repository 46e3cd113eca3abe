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
from edge_app.core.monitor import Monitor
from firmware.bundle import Bundle
from firmware.labels import label_key
from firmware.manifest import UNUSUAL, Manifest
from hw.errors import InputError
from hw.source import SoundBlock
from training.alarm_scoring import AlarmTally, Span, note_change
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
    data = choose_split(data, "test")
    recordings = find_recordings(data, unlabelled)
    labels = bundle.manifest.labels
    known = _readings(bundle.manifest, rival, {span.label for each in recordings for span in each.spans})
    for recording in recordings:
        audio_spec.check_length(recording.duration_s, recording.path)
        audio_spec.check_rate(recording.rate_hz, recording.path)
        check_known((span.label for span in recording.spans), known, labels, recording.path)
    scorer, mistakes = _Scorer(Monitor(bundle), audio_spec), {}
    for recording in tqdm(recordings, desc="Evaluating", unit="file", file=sys.stderr, disable=None):
        sound, before = DiskSound.open(recording.path), scorer.mistakes
        for stretch in _stretches([span._replace(label=known[label_key(span.label)]) for span in recording.spans]):
            scorer.score(sound, stretch)
        if wrong := scorer.mistakes - before:
            mistakes[str(recording.path)] = dict(wrong)
    if not scorer.answers:
        raise InputError(f"{data}: no labelled span holds {audio_spec.window_s:.2f} s of sound; label longer spans")
    (truth, predicted, fault_scores), counts = np.array(list(scorer.answers)).T, list(scorer.answers.values())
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


def _readings(manifest: Manifest, rival: Manifest | None, found: set[str]) -> dict[str, str]:
    """By key, the model's label for each of the data's. One that it lacks has at least to be on the right side."""
    known = {label_key(label): UNUSUAL for label in found} if manifest.faults == [UNUSUAL] else {}
    ordinary = manifest.lasting_normal
    for label in rival.labels if rival else ():
        known[label_key(label)] = (
            (ordinary or manifest.normal)[-1] if rival and label in rival.normal else manifest.faults[0]
        )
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
    def __init__(self, monitor: Monitor, audio_spec: AudioSpec) -> None:
        self._monitor, self._audio_spec = monitor, audio_spec
        self.answers: Counter[tuple[int, int, int]] = Counter()  # by true label, answer and the faults' score
        self._is_fault = np.isin(monitor.manifest.labels, monitor.manifest.faults)
        self.tally = AlarmTally()
        self.silent_s = 0.0

    @property
    def mistakes(self) -> Counter[str]:
        return Counter(false_alarms=self.tally.false_alarms, missed=self.tally.missed.total())

    def score(self, sound: DiskSound, spans: list[Span]) -> None:
        monitor, window_s, rate_hz = self._monitor, self._audio_spec.window_s, sound.rate_hz
        monitor.reset()
        first, last = round(spans[0].start_s * rate_hz), round(spans[-1].end_s * rate_hz)
        ends_s = [span.end_s + _SLACK_S for span in spans]
        changes_s: list[float] = []
        next_window_s = 0.0
        for second, samples in enumerate(pieces(sound[first:last], rate_hz)):
            block = SoundBlock(samples[:, None], rate_hz, first / rate_hz + second)
            for step in monitor.feed([block]):
                if step.scores_q15 is None:
                    self.silent_s += self._audio_spec.hop_s
                    continue
                note_change(changes_s, monitor.alarm_label is not None, step.at_s)
                span = spans[min(bisect_left(ends_s, step.at_s), len(spans) - 1)]
                if step.at_s + 0.5 / rate_hz >= max(next_window_s, span.start_s + window_s):
                    # Counted from when it was due, so that a long hop does not stretch the spacing.
                    next_window_s = max(next_window_s, step.at_s - self._audio_spec.hop_s) + window_s / 4
                    truth, scores = monitor.manifest.labels.index(span.label), step.scores_q15
                    self.answers[truth, int(scores.argmax()), int(scores[self._is_fault].sum())] += 1
        self.tally.add(spans, monitor.manifest.normal, changes_s)
