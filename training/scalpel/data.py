"""From the user's folder to checked, split sound and a front end. Needs no TensorFlow, so mistakes show at once."""

from dataclasses import dataclass

import numpy as np

from edge_app.scalpel import Scalpel
from hw.errors import InputError
from hw.source import Samples
from training.folders import choose_split, is_simulated
from training.labels import choose_normal
from training.recipe import TrainingRequest
from training.run import Run
from training.scalpel import simulator
from training.scalpel.settings import FrontEndWishes, Settings
from training.scalpel.survey import plan_front_end, tune_front_end
from training.sound.clips import Split, load_clips, split_clips
from training.sound.noise import load_noise
from training.sound.recordings import find_recordings

_MIN_WINDOWS_PER_LABEL = 5


@dataclass(frozen=True)
class TrainingSet:
    application: Scalpel
    labels: list[str]
    normal: list[str]
    simulated: bool
    split: Split
    training_noise: list[Samples]
    validation_noise: list[Samples]


def prepare(request: TrainingRequest, settings: Settings, rng: np.random.Generator) -> TrainingSet:
    data = choose_split(request.data, "train")
    recordings = find_recordings(data, request.unlabelled)
    labels = sorted({span.label for recording in recordings for span in recording.spans})
    normal = choose_normal(data, labels, request.normal, simulator.NORMAL)
    application = _front_end_of(request.init, settings) if request.init else plan_front_end(recordings, settings)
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
        application = tune_front_end(application, split.training, keep_band=settings.top_hz is not None)
    for recording in recordings:
        application.hearing.check_rate(recording.rate_hz, recording.path)
    noise = load_noise(request.noise, application.hearing.rate_hz, window_samples) if request.noise else []
    noise = [noise[index] for index in rng.permutation(len(noise))]
    held = len(noise) // 5
    simulated = any(is_simulated(recording.path) for recording in recordings)
    return TrainingSet(application, labels, normal, simulated, split, noise[held:], noise[:held] or noise)


def _front_end_of(init: Run, settings: Settings) -> Scalpel:
    """Weights mean nothing behind another front end."""
    for key in sorted(settings.model_fields_set & set(FrontEndWishes.model_fields)):
        if getattr(settings, key) != init.info.settings[key]:
            raise InputError(f"{init.folder}: --init keeps this run's front end, so leave out --set {key}")
    return Scalpel(init.info.front_end)
