"""From the user's folder to checked, split sound and a front end. Needs no TensorFlow, so mistakes show at once."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from edge_app.resample import PASSBAND
from edge_app.sound import Listener
from firmware.manifest import UNUSUAL
from hw.errors import InputError
from hw.source import Samples
from training.folders import choose_split, is_simulated
from training.labels import FirstSpelling, choose_normal
from training.recipe import TrainingRequest
from training.review import say
from training.run import Learnt, Run
from training.sound.clips import Clip, Split, load_clips
from training.sound.noise import load_noise
from training.sound.recordings import Recording, find_recordings
from training.sound.sides import add_invented, split_sets

_MIN_WINDOWS_PER_LABEL = 5
_DEFAULT_TOP_HZ = 16_000.0  # what an ordinary microphone on a 44.1 kHz card still delivers
log = logging.getLogger(__name__)


ListenerT = TypeVar("ListenerT", bound=Listener)


@dataclass(frozen=True)
class Survey(Generic[ListenerT]):
    """How an application's front end comes from the data."""

    restore: Callable[[Mapping[str, Any]], ListenerT]
    plan: Callable[[Sequence[Recording]], ListenerT]
    # Given the training clips and the normal labels
    tune: Callable[[ListenerT, Sequence[Clip], Sequence[int]], ListenerT] = lambda planned, _, __: planned
    wishes: Mapping[str, Any] = field(default_factory=dict)  # the front-end settings that the user gave


@dataclass(frozen=True)
class TrainingSet(Learnt, Generic[ListenerT]):
    application: ListenerT
    split: Split
    training_noise: list[Samples]
    validation_noise: list[Samples]
    invented: bool  # its only fault is made from its normal sound

    @property
    def normal_indices(self) -> list[int]:
        return [self.labels.index(label) for label in self.normal]


def prepare(
    request: TrainingRequest, survey: Survey[ListenerT], usual_normal: Sequence[str], rng: np.random.Generator
) -> TrainingSet[ListenerT]:
    data = choose_split(request.data, "train")
    sets = _same_spelling(
        [find_recordings(choose_split(each.path, "train"), each.unlabelled) for each in request.sources]
    )
    recordings = [recording for found in sets for recording in found]
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    normal = choose_normal(data, labels, request.normal_among(labels, usual_normal), usual_normal, needs_fault=False)
    if UNUSUAL in normal:
        raise InputError(f"{data}: '{UNUSUAL}' is kept for what raises an alarm; give this normal sound another label")
    invented = set(labels) <= {*normal, UNUSUAL}
    labels = sorted({*labels, UNUSUAL}) if invented else labels
    application = _front_end_of(request.init, survey) if request.init else survey.plan(recordings)
    hearing, normal_indices = application.hearing, [labels.index(label) for label in normal]
    window_samples = hearing.window_samples
    split, remarks = split_sets(
        request.sources, [load_clips(found, labels, hearing) for found in sets], labels, hearing, rng
    )
    for index, label in enumerate(labels):
        is_lacking = any(all(clip.label != index for clip in side) for side in (split.training, split.validation))
        if is_lacking and not (invented and label == UNUSUAL):
            needed_s = _MIN_WINDOWS_PER_LABEL * hearing.window_s
            raise InputError(
                f"{data}: too little sound of '{label}'; label at least {needed_s:.1f} s of it in one piece"
            )
    say(remarks)
    if invented:
        log.info("No fault is named, so the model will alarm on anything unusual")
        add_invented(split, labels.index(UNUSUAL), hearing, rng)
    if not request.init:
        application = survey.tune(application, split.training, normal_indices)
    for recording in recordings:
        application.hearing.check_rate(recording.rate_hz, recording.path)
    noise = load_noise(request.noise, application.hearing.rate_hz, window_samples) if request.noise else []
    noise = [noise[index] for index in rng.permutation(len(noise))]
    held = len(noise) // 5
    simulated = any(is_simulated(recording.path) for recording in recordings)
    return TrainingSet(
        application,
        split,
        noise[held:],
        noise[:held] or noise,
        invented,
        labels=labels,
        normal=normal,
        simulated=simulated,
        remarks=remarks,
    )


def _same_spelling(sets: Sequence[Sequence[Recording]]) -> list[list[Recording]]:
    """As the earliest set has each label."""
    spelt = FirstSpelling({UNUSUAL: UNUSUAL})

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


def _front_end_of(init: Run, survey: Survey[ListenerT]) -> ListenerT:
    """Weights mean nothing behind another front end."""
    for key, value in sorted(survey.wishes.items()):
        if value != init.info.settings[key]:
            raise InputError(f"{init.folder}: --init keeps this run's front end, so leave out --set {key}")
    return survey.restore(init.info.front_end)
