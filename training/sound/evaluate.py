"""Scores a bundle, a baseline or both on labelled recordings, through the device's own core."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.core.baseline.record import Baseline
from edge_app.core.ewma import Q15
from edge_app.core.listener import listener_for
from edge_app.core.monitor import Monitor, Step
from firmware.bundle import Bundle
from firmware.labels import label_key
from firmware.manifest import NO_MACHINE, UNUSUAL, Manifest
from hw.errors import InputError
from hw.source import SoundBlock
from training.alarm_scoring import AlarmTally, Span, alarm_changes_s, note_change, span_at
from training.folders import choose_split, collected_normal, is_simulated
from training.labels import check_known, match_normal, spellings
from training.metrics import area_under_roc, classification_figures
from training.sound import baseline_scoring
from training.sound.disk import DiskSound, pieces
from training.sound.recordings import Recording, find_recordings

USUAL_NORMAL = ("normal", "stable", "no_leak", "good", "ok", "healthy", "idle", NO_MACHINE)
_JOINED_S = 0.01  # spans this close were meant to touch
log = logging.getLogger(__name__)


def evaluate_sound(
    bundle: Bundle | None,
    data: Path,
    unlabelled: str | None,
    rival: Manifest | None = None,
    baseline: Baseline | None = None,
    normal: Sequence[str] = (),
) -> dict[str, Any]:
    """The figures of `evaluate` for sound: how a model labels windows, how the alarm does, and what was flagged.

    With a baseline, the data may have labels that no model knows. They are faults, unless they are among `normal`.
    """
    data = choose_split(data, "test")
    recordings = find_recordings(data, unlabelled)
    monitor = Monitor(bundle or listener_for(), baseline=baseline)
    assert isinstance(monitor.application, SoundApplication)
    audio_spec = monitor.application.audio_spec
    found = sorted({span.label for recording in recordings for span in recording.spans})
    known = _model_labels(bundle.manifest, rival, set(found)) if bundle else spellings(found)
    normal = match_normal(data, found, normal, needs_fault=False)
    if bundle and baseline:
        # A model that knows only normal sound would take any other label for its fault.
        known = spellings(found) | {key: label for key, label in known.items() if key not in spellings(normal)}
        known |= spellings(bundle.manifest.labels)
    for recording in recordings:
        audio_spec.check_length(recording.duration_s, recording.path)
        audio_spec.check_rate(recording.rate_hz, recording.path)
        if bundle:
            check_known((span.label for span in recording.spans), known, bundle.manifest.labels, recording.path)
    if bundle:
        normal = [*bundle.manifest.normal, *(known[label_key(label)] for label in normal)]
    elif not normal:
        normal = _usual_normal(data, found)
    scorer = _Scorer(monitor, audio_spec, normal)
    mistakes = {}
    for recording in tqdm(recordings, desc="Evaluating", unit="file", file=sys.stderr, disable=None):
        spans = [span._replace(label=known[label_key(span.label)]) for span in recording.spans]
        if wrong := scorer.score(replace(recording, spans=spans)):
            mistakes[str(recording.path)] = dict(wrong)
    if not (baseline or scorer.answers):
        raise InputError(f"{data}: no labelled span holds {audio_spec.window_s:.2f} s of sound; label longer spans")
    return {
        "data": "simulated" if any(is_simulated(recording.path) for recording in recordings) else "real",
        **scorer.figures(),
        "mistakes": mistakes,
        "silent_s": round(scorer.silent_s, 3),
    }


def _usual_normal(data: Path, found: Sequence[str]) -> list[str]:
    usual = spellings([*USUAL_NORMAL, *collected_normal(data)])
    normal = [label for label in found if label_key(label) in usual]
    if not normal:
        raise InputError(f"{data}: say with --normal which of these labels raise no alarm: {', '.join(found)}")
    log.info("Taken as normal: %s. All else is a fault; --normal says otherwise.", ", ".join(normal))
    return normal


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

    def __init__(self, monitor: Monitor, audio_spec: AudioSpec, normal: Sequence[str]) -> None:
        self._monitor = monitor
        self._audio_spec = audio_spec
        self._normal = normal
        self._manifest = monitor.manifest if monitor.pipeline else None
        self._is_fault = np.isin(monitor.manifest.labels, monitor.manifest.faults) if monitor.pipeline else None
        self._tally = AlarmTally()
        self._baseline_tally = None
        if monitor.baseline_watch.baseline:
            self._tally.clear_within_s = baseline_scoring.CLEAR_WITHIN_S
            self._baseline_tally = baseline_scoring.BaselineTally(normal)
        self._next_window_s = 0.0
        self.answers: Counter[tuple[int, int, int]] = Counter()  # by true label, answer and the faults' score
        self.silent_s = 0.0

    def score(self, recording: Recording) -> Counter[str]:
        """Returns its mistakes."""
        before = self._mistakes
        sound = DiskSound.open(recording.path)
        for stretch in _stretches(recording.spans):
            self._score_stretch(sound, stretch)
        return self._mistakes - before

    def figures(self) -> dict[str, Any]:
        baseline_figures = self._baseline_tally.figures() if self._baseline_tally else {}
        window_figures = self._window_figures() if self._manifest else {"auc": baseline_figures["distance_auc"]}
        return {**window_figures, **self._tally.figures(), **baseline_figures}

    @property
    def _mistakes(self) -> Counter[str]:
        return Counter(false_alarms=self._tally.false_alarms, missed=self._tally.missed.total())

    def _window_figures(self) -> dict[str, Any]:
        if not self.answers:
            return {"auc": None}
        manifest = self._monitor.manifest
        truth, predicted, _ = np.array(list(self.answers)).T
        by_score = Counter[tuple[bool, float]]()
        for (label_index, _, fault_score), count in self.answers.items():
            by_score[manifest.labels[label_index] in manifest.faults, fault_score] += count
        figures = classification_figures(truth, predicted, manifest.labels, list(self.answers.values()))
        return {**figures, "auc": area_under_roc(by_score)}

    def _score_stretch(self, sound: DiskSound, spans: list[Span]) -> None:
        health_changes_s: list[float] = []
        self._next_window_s = 0.0

        def take(step: Step) -> None:
            health = self._monitor.health
            note_change(health_changes_s, health.cause not in (None, "starting"), step.at_s)
            if step.observed:
                if self._baseline_tally:
                    self._baseline_tally.add_observation(step.observed, spans)
            elif step.scores_q15 is not None:
                self._count_answer(step.scores_q15, step.at_s, spans, sound.rate_hz)
            elif self._manifest or (self._monitor.intake and self._monitor.intake.flaw):
                self.silent_s += self._audio_spec.hop_s

        changes_s = alarm_changes_s(self._monitor, self._blocks(sound, spans), take)
        alarmed = self._tally.add(spans, self._normal, changes_s, self._manifest.normal_for_s if self._manifest else ())
        if self._baseline_tally:
            self._baseline_tally.add_stream(spans, alarmed, health_changes_s)

    def _blocks(self, sound: DiskSound, spans: list[Span]) -> Iterator[SoundBlock]:
        """Without a model, the input is checked at most once a block, so blocks are as short as a device's."""
        rate_hz = sound.rate_hz
        first = round(spans[0].start_s * rate_hz)
        last = round(spans[-1].end_s * rate_hz)
        length = rate_hz if self._manifest else round(self._audio_spec.block_s * rate_hz)
        for second, samples in enumerate(pieces(sound[first:last], rate_hz)):
            for start in range(0, len(samples), length):
                yield SoundBlock(samples[start : start + length, None], rate_hz, (first + start) / rate_hz + second)

    def _count_answer(self, scores_q15: Q15, at_s: float, spans: list[Span], rate_hz: int) -> None:
        window_s = self._audio_spec.window_s
        if at_s + 0.5 / rate_hz < self._next_window_s:
            return
        labels = self._monitor.manifest.labels
        span = span_at(spans, at_s)
        if span.label in labels and at_s + 0.5 / rate_hz >= span.start_s + window_s:
            # Counted from when it was due, so that a long hop does not stretch the spacing.
            self._next_window_s = max(self._next_window_s, at_s - self._audio_spec.hop_s) + window_s / 4
            self.answers[labels.index(span.label), int(scores_q15.argmax()), int(scores_q15[self._is_fault].sum())] += 1
