"""From the user's folder to checked, split sound and a front end. Needs no TensorFlow, so mistakes show at once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from edge_app.frontend import Application
from edge_app.resample import PASSBAND
from edge_app.sound import Hearing
from firmware.manifest import Record
from hw.errors import InputError
from hw.source import Samples
from training.folders import choose_split, is_simulated
from training.labels import choose_normal
from training.recipe import TrainingRequest
from training.run import Run
from training.sound.clips import Clip, Split, load_clips, split_clips
from training.sound.noise import load_noise
from training.sound.recordings import Recording, find_recordings

_MIN_WINDOWS_PER_LABEL = 5
_DEFAULT_TOP_HZ = 16_000.0  # what an ordinary microphone on a 44.1 kHz card still delivers


class Listener(Application, Protocol):
    hearing: Hearing

    @property
    def settings(self) -> Record: ...


ListenerT = TypeVar("ListenerT", bound=Listener)


@dataclass(frozen=True)
class Survey(Generic[ListenerT]):
    """How an application's front end comes from the data."""

    restore: Callable[[Mapping[str, Any]], ListenerT]
    plan: Callable[[Sequence[Recording]], ListenerT]
    tune: Callable[[ListenerT, Sequence[Clip], Sequence[int]], ListenerT]  # given training clips and normal labels
    wishes: Mapping[str, Any]  # the front-end settings that the user gave


@dataclass(frozen=True)
class TrainingSet(Generic[ListenerT]):
    application: ListenerT
    labels: list[str]
    normal: list[str]
    simulated: bool
    split: Split
    training_noise: list[Samples]
    validation_noise: list[Samples]

    @property
    def normal_indices(self) -> list[int]:
        return [self.labels.index(label) for label in self.normal]


def prepare(
    request: TrainingRequest, survey: Survey[ListenerT], usual_normal: Sequence[str], rng: np.random.Generator
) -> TrainingSet[ListenerT]:
    data = choose_split(request.data, "train")
    recordings = find_recordings(data, request.unlabelled)
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    normal = choose_normal(data, labels, request.normal, usual_normal)
    application = _front_end_of(request.init, survey) if request.init else survey.plan(recordings)
    window_samples = application.hearing.window_samples
    clips = load_clips(recordings, labels, application.hearing)
    split = split_clips(clips, window_samples, rng)
    for index, label in enumerate(labels):
        if any(all(clip.label != index for clip in side) for side in (split.training, split.validation)):
            needed_s = _MIN_WINDOWS_PER_LABEL * application.hearing.window_s
            raise InputError(
                f"{data}: too little sound of '{label}'; label at least {needed_s:.1f} s of it in one piece"
            )
    if not request.init:
        application = survey.tune(application, split.training, [labels.index(label) for label in normal])
    for recording in recordings:
        application.hearing.check_rate(recording.rate_hz, recording.path)
    noise = load_noise(request.noise, application.hearing.rate_hz, window_samples) if request.noise else []
    noise = [noise[index] for index in rng.permutation(len(noise))]
    held = len(noise) // 5
    simulated = any(is_simulated(recording.path) for recording in recordings)
    return TrainingSet(application, labels, normal, simulated, split, noise[held:], noise[:held] or noise)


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
