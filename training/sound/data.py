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
from firmware.labels import label_key
from firmware.manifest import NO_MACHINE, UNUSUAL
from hw.errors import InputError
from hw.source import Samples
from training.data_warnings import say
from training.folders import choose_split, is_simulated
from training.labels import FirstSpelling, check_trainable, choose_limits, choose_normal, spellings
from training.request import TrainingRequest
from training.run import PreparedSet, Run
from training.sound.clips import Clip, Split, load_clips
from training.sound.disk import DiskSound
from training.sound.noise import as_noise, load_noise
from training.sound.recordings import Recording, find_recordings
from training.sound.splitting import add_invented, split_sets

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
) -> TrainingSet[SoundApplicationT]:
    data = choose_split(request.data, "train")
    sets = _same_spelling(
        [find_recordings(choose_split(each.path, "train"), each.unlabelled) for each in request.sources]
    )
    without_machine = [recording for found in sets for recording in _spans_where(found, has_machine=False)]
    sets = [_spans_where(found, has_machine=True) for found in sets]
    recordings = [recording for found in sets for recording in found]
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    check_trainable(data, labels)
    normal, normal_for_s = _normal_labels(data, labels, request, usual_normal)
    if UNUSUAL in normal:
        raise InputError(f"{data}: '{UNUSUAL}' is kept for what raises an alarm; give this normal sound another label")
    invented = set(labels) <= {*normal, UNUSUAL}
    labels = sorted({*labels, UNUSUAL}) if invented else labels
    application = _front_end_of(request.init, planner) if request.init else planner.plan(recordings)
    audio_spec = application.audio_spec
    lasting = [labels.index(label) for label in normal if label not in normal_for_s]
    window_samples = audio_spec.window_samples
    split, remarks = split_sets(
        request.sources, [load_clips(found, labels, audio_spec) for found in sets], labels, audio_spec, rng
    )
    for index, label in enumerate(labels):
        is_lacking = any(all(clip.label != index for clip in side) for side in (split.training, split.validation))
        if is_lacking and not (invented and label == UNUSUAL):
            needed_s = _MIN_WINDOWS_PER_LABEL * audio_spec.window_s
            raise InputError(
                f"{data}: too little sound of '{label}'; label at least {needed_s:.1f} s of it in one piece"
            )
    say(remarks)
    if invented:
        log.info("No fault is named, so the model will alarm on anything unusual")
        add_invented(split, labels.index(UNUSUAL), audio_spec, rng)
    if not request.init:
        application = planner.tune(application, split.training, lasting)
    for recording in recordings:
        application.audio_spec.check_rate(recording.rate_hz, recording.path)
    noise = load_noise(request.noise, application.audio_spec.rate_hz, window_samples) if request.noise else []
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


def _spans_where(recordings: Sequence[Recording], has_machine: bool) -> list[Recording]:
    kept = []
    for recording in recordings:
        if spans := [span for span in recording.spans if (span.label != NO_MACHINE) == has_machine]:
            kept.append(replace(recording, spans=spans))
    return kept


def _as_noise(recordings: Sequence[Recording], audio_spec: AudioSpec) -> list[Samples]:
    sounds, rate_hz = [], audio_spec.rate_hz
    for recording in recordings:
        whole = DiskSound.open(recording.path, rate_hz)
        sounds += [whole[round(span.start_s * rate_hz) : round(span.end_s * rate_hz)] for span in recording.spans]
    return [clip for _, clip in as_noise(sounds, rate_hz, audio_spec.window_samples)]


def _normal_labels(
    data: Path, labels: Sequence[str], request: TrainingRequest, usual: Sequence[str]
) -> tuple[list[str], dict[str, float]]:
    """All that raise no alarm, and the limits of those that do so only for a while."""
    if not labels:
        raise InputError(f"{data}: holds only '{NO_MACHINE}'; add recordings of the machine at work")
    if NO_MACHINE in map(label_key, request.normal_for_s):
        raise InputError(f"--normal-for {NO_MACHINE}: a machine may be off for any time; leave it out")
    asked = request.normal_among(labels, usual)
    inherited, faults = {}, set[str]()
    if request.init:
        earlier = request.init.info
        inherited = {label: s for label, s in earlier.normal_for_s.items() if label_key(label) in spellings(labels)}
        faults = set(spellings(earlier.labels)) - set(spellings([*earlier.normal, *asked]))
    limits_s = choose_limits(data, labels, {**inherited, **request.normal_for_s}, faults)
    if not (others := [label for label in labels if label not in limits_s]):
        raise InputError(f"{data}: all its labels are normal only for a while; add recordings of ordinary work")
    asked = [label for label in asked if label_key(label) not in spellings([*limits_s, NO_MACHINE])]
    lasting = choose_normal(data, others, asked, usual, needs_fault=False)
    return [label for label in labels if label in lasting or label in limits_s], limits_s


def _same_spelling(sets: Sequence[Sequence[Recording]]) -> list[list[Recording]]:
    """As the earliest set has each label."""
    spelt = FirstSpelling({UNUSUAL: UNUSUAL, **dict.fromkeys((NO_MACHINE, "no machine", "no-machine"), NO_MACHINE)})

    def respelt(recording: Recording) -> Recording:
        spans = [span._replace(label=spelt(span.label)) for span in recording.spans]
        return replace(recording, spans=spans)

    return [list(map(respelt, recordings)) for recordings in sets]


def usual_rate_hz(recordings: Sequence[Recording]) -> int:
    """The rate that most of the sound has."""
    milliseconds_at: Counter[int] = Counter()
    for recording in recordings:
        milliseconds_at[recording.rate_hz] += round(1000 * recording.duration_s)
    return milliseconds_at.most_common(1)[0][0]


def widest_band_hz(rate_hz: int) -> float:
    return min(_DEFAULT_TOP_HZ, PASSBAND * rate_hz)


def _front_end_of(init: Run, planner: FrontEndPlanner[SoundApplicationT]) -> SoundApplicationT:
    """Weights mean nothing behind another front end."""
    for key, value in sorted(planner.user_choices.items()):
        if value != init.info.settings[key]:
            raise InputError(f"{init.folder}: --init keeps this run's front end, so leave out --set {key}")
    return planner.restore(init.info.front_end)
