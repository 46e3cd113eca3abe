"""From the user's folder to checked, split sound and a front end. Needs no TensorFlow, so mistakes show at once."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.apps.sound.resample import PASSBAND
from firmware.manifest import NO_MACHINE, UNUSUAL
from hw.errors import InputError
from hw.source import Samples
from training.data_warnings import log_remarks
from training.folders import choose_split, is_simulated
from training.labels import check_trainable
from training.request import TrainingRequest
from training.run import PreparedSet, Run
from training.sound.clips import Clip, load_clips
from training.sound.disk import DiskSound
from training.sound.labels import normal_labels, with_one_spelling
from training.sound.own_noise import as_noise, load_noise
from training.sound.recordings import Recording, find_recordings
from training.sound.splitting import Split, add_invented, split_sets

_MIN_WINDOWS_PER_LABEL = 5
_DEFAULT_TOP_HZ = 16_000.0  # what an ordinary microphone on a 44.1 kHz card still delivers
log = logging.getLogger(__name__)


SoundApplicationT = TypeVar("SoundApplicationT", bound=SoundApplication)


@dataclass(frozen=True)
class FrontEndPlanner(Generic[SoundApplicationT]):
    """How an application's front end comes from the data. `SoundRecipe` makes one from its own methods."""

    restore: Callable[[Mapping[str, Any]], SoundApplicationT]  # from the settings that a run has stored
    plan: Callable[[Sequence[Recording]], SoundApplicationT]
    tune: Callable[[SoundApplicationT, Sequence[Clip], Sequence[int]], SoundApplicationT]
    user_choices: Mapping[str, Any]  # the front-end settings that were given with --set


@dataclass(frozen=True)
class TrainingSet(PreparedSet, Generic[SoundApplicationT]):
    """Checked and split sound, with the application whose front end was fitted to it."""

    application: SoundApplicationT
    split: Split
    training_noise: list[Samples]
    validation_noise: list[Samples]
    invented: bool  # its only fault is made from its normal sound
    normal_for_s: dict[str, float]

    @property
    def with_no_machine(self) -> PreparedSet:
        """The model's labels: those that were recorded, and last NO_MACHINE."""
        return replace(self, labels=[*self.labels, NO_MACHINE], normal=[*self.normal, NO_MACHINE])

    @property
    def brief_indices(self) -> list[int]:
        return [self.labels.index(label) for label in self.normal_for_s]

    @property
    def normal_indices(self) -> list[int]:
        return [self.labels.index(label) for label in self.normal]


def prepare(
    request: TrainingRequest,
    planner: FrontEndPlanner[SoundApplicationT],
    usual_normal: Sequence[str],
    rng: np.random.Generator,
    usual_normal_for_s: Mapping[str, float] | None = None,
) -> TrainingSet[SoundApplicationT]:
    """Read, check and split the request's sets, and fit the front end to them."""
    data = choose_split(request.data, "train")
    sets = with_one_spelling(
        [find_recordings(choose_split(each.path, "train"), each.unlabelled) for each in request.sources]
    )
    without_machine = [recording for found in sets for recording in _spans_where(found, has_machine=False)]
    sets = [_spans_where(found, has_machine=True) for found in sets]
    recordings = [recording for found in sets for recording in found]
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    check_trainable(data, labels)
    normal, normal_for_s = normal_labels(data, labels, request, usual_normal, usual_normal_for_s or {})
    if UNUSUAL in normal:
        raise InputError(f"{data}: '{UNUSUAL}' is kept for what raises an alarm; give this normal sound another label")
    invented = set(labels) <= {*normal, UNUSUAL}
    if invented:
        labels = sorted({*labels, UNUSUAL})
    application = _front_end_of(request.init, planner) if request.init else planner.plan(recordings)
    audio_spec = application.audio_spec
    lasting = [labels.index(label) for label in normal if label not in normal_for_s]
    clips_by_set = [load_clips(found, labels, audio_spec) for found in sets]
    split, remarks = split_sets(request.sources, clips_by_set, labels, audio_spec, rng)
    for index, label in enumerate(labels):
        if not (invented and label == UNUSUAL):
            _check_on_both_sides(data, split, index, label, audio_spec)
    log_remarks(remarks)
    if invented:
        log.info("No fault is named, so the model will alarm on anything unusual")
        add_invented(split, labels.index(UNUSUAL), audio_spec, rng)
    if not request.init:
        application = planner.tune(application, split.training, lasting)
    for recording in recordings:
        application.audio_spec.check_rate(recording.rate_hz, recording.path)
    noise = (
        load_noise(request.noise, application.audio_spec.rate_hz, audio_spec.window_samples) if request.noise else []
    )
    noise = [noise[index] for index in rng.permutation(len(noise))]
    held = len(noise) // 5
    noise += _as_noise(without_machine, application.audio_spec)  # none is held out: it was labelled to be learnt
    simulated = any(is_simulated(recording.path) for recording in recordings)
    return TrainingSet(
        application,
        split,
        noise[held:],
        noise[:held] or noise,
        invented,
        normal_for_s,
        labels=labels,
        normal=normal,
        simulated=simulated,
        remarks=remarks,
    )


def _check_on_both_sides(data: Path, split: Split, index: int, label: str, audio_spec: AudioSpec) -> None:
    for side in (split.training, split.validation):
        if all(clip.label != index for clip in side):
            needed_s = _MIN_WINDOWS_PER_LABEL * audio_spec.window_s
            raise InputError(
                f"{data}: too little sound of '{label}'; label at least {needed_s:.1f} s of it in one piece"
            )


def _spans_where(recordings: Sequence[Recording], has_machine: bool) -> list[Recording]:
    kept = []
    for recording in recordings:
        spans = [span for span in recording.spans if (span.label != NO_MACHINE) == has_machine]
        if spans:
            kept.append(replace(recording, spans=spans))
    return kept


def _as_noise(recordings: Sequence[Recording], audio_spec: AudioSpec) -> list[Samples]:
    sounds = []
    rate_hz = audio_spec.rate_hz
    for recording in recordings:
        whole = DiskSound.open(recording.path, rate_hz)
        sounds += [whole[round(span.start_s * rate_hz) : round(span.end_s * rate_hz)] for span in recording.spans]
    return [clip for _, clip in as_noise(sounds, rate_hz, audio_spec.window_samples)]


def usual_rate_hz(recordings: Sequence[Recording]) -> int:
    """The sample rate that most of the sound has."""
    milliseconds_at: Counter[int] = Counter()
    for recording in recordings:
        milliseconds_at[recording.rate_hz] += round(1000 * recording.duration_s)
    return milliseconds_at.most_common(1)[0][0]


def widest_band_hz(rate_hz: int) -> float:
    """The highest frequency that a front end should use at this sample rate."""
    return min(_DEFAULT_TOP_HZ, PASSBAND * rate_hz)


def _front_end_of(init: Run, planner: FrontEndPlanner[SoundApplicationT]) -> SoundApplicationT:
    """The front end of the `--init` run, since its weights suit no other."""
    for key, value in sorted(planner.user_choices.items()):
        if value != init.info.settings[key]:
            raise InputError(f"{init.folder}: --init keeps this run's front end, so leave out --set {key}")
    return planner.restore(init.info.front_end)
