"""Fits the network to a prepared set and writes the run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from hw.source import Samples
from training.fitting import EMBEDDING, HEAD, Batch, fit, labelling_goal, start_from, start_tensorflow
from training.metrics import classification_figures
from training.report import embedding_map, learning_curves, write_report
from training.run import REFIT_WEIGHTS, VALIDATION, WEIGHTS, Run, RunInfo
from training.sound import unusual_network
from training.sound.augment import Material, Mixer
from training.sound.clips import Clip, Split, cut_windows, groups_per_label
from training.sound.data import TrainingSet
from training.sound.familiar import learn_sound
from training.sound.holdout import save_holdout
from training.sound.noise import Invention, synthetic_noise
from training.sound.plots import spectrum_plots
from training.sound.reaction import float_reaction
from training.sound.settings import SoundSettings

_EPOCH_EXAMPLES_PER_NOISE_CLIP = 16
_MAX_NOISE_CLIPS = 600
_SCORED_WINDOWS_PER_LABEL = 1500
_MAPPED_WINDOWS = 600
_MIN_REFIT_EPOCHS = 4
_REFIT_BELOW_GROUPS = 4
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """What differs between the applications that listen."""

    name: str
    build: Callable[[], keras.Model]
    load: Callable[[Run, str], keras.Model]
    evidence_s: NDArray[np.float64]  # [old, new]: the sound needed to tell that a change has happened
    invention: Invention
    refit_below_accuracy: float
    confirm_s: float = 0.0


def train(
    data: TrainingSet[Any],
    settings: SoundSettings,
    method: Method,
    init: Run | None,
    folder: Path,
    rng: np.random.Generator,
) -> Run:
    application, hearing, split, evidence = data.application, data.application.hearing, data.split, method.evidence_s
    log.info(
        "Listening up to %.0f Hz at a rate of %d Hz, for %s",
        hearing.top_hz,
        hearing.rate_hz,
        ", ".join(data.labels),
    )
    clip_count = int(np.clip(settings.epoch_size // _EPOCH_EXAMPLES_PER_NOISE_CLIP, 12, _MAX_NOISE_CLIPS))
    normal = data.normal_indices

    def mixer_of(clips: list[Clip], own_noise: list[Samples], noise_clips: int) -> Mixer:
        faults = [clip for clip in clips if clip.label not in normal and method.invention.steady]
        noises = (synthetic_noise(rng, hearing.rate_hz, noise_clips, method.invention, faults), own_noise)
        return Mixer(Material(clips, normal, noises, evidence), hearing, settings, rng)

    training = mixer_of(split.training, data.training_noise, clip_count)
    validating = mixer_of(split.validation, data.validation_noise, clip_count // 4)

    def draw(count: int, mixer: Mixer) -> Batch:
        windows, labels = mixer.windows(count)
        return application.features(windows), labels

    validation = draw(max(64, min(2048, settings.epoch_size // 4)), validating)
    # The network's operations are too small to share between threads, and drawing batches needs a core.
    start_tensorflow(settings.seed, threads=1)
    network = unusual_network.build_network(application, len(data.labels)) if data.invented else method.build()
    if init and init.info.invented == data.invented:  # otherwise the two networks have nothing in common
        start_from(init, method.load(init, init.final_weights), network, data.labels, HEAD)
    starting_weights = network.get_weights()

    def lessons(mixer: Mixer) -> Callable[[int], Batch]:
        fresh = partial(draw, mixer=mixer)
        return unusual_network.echoing(fresh, rng) if data.invented else fresh

    history, kept_epoch = fit(network, lessons(training), labelling_goal(network, validation), settings)

    windows, truth = cut_windows(
        split.validation, hearing.window_samples, hearing.window_samples // 4, _SCORED_WINDOWS_PER_LABEL
    )
    probe = keras.Model(network.input, [network.output, network.get_layer(EMBEDDING).output])
    scores, embeddings = probe.predict(application.features(windows), batch_size=256, verbose=0)
    embeddings = embeddings[:, -1] if embeddings.ndim > 2 else embeddings  # of a sequence, the newest step
    figures: dict[str, Any] = {
        "validation": classification_figures(truth, scores.argmax(axis=1), data.labels),
        "evidence_s": evidence.round(5).tolist(),
        "split_by_time": [data.labels[label] for label in split.by_time],
        "history": history,
    }
    if method.confirm_s:  # it is most of the reaction, so the rule that `quantize` fits will change little
        figures["validation"] |= float_reaction(network, data, validating, method.confirm_s)
    info = RunInfo(
        application=method.name,
        data="simulated" if data.simulated else "real",
        labels=data.labels,
        normal=data.normal,
        front_end=application.settings.model_dump(),
        settings=settings.model_dump(),
        familiar=learn_sound(data, settings, method.invention),
        refit=_is_scarce(split) and figures["validation"]["accuracy"] < method.refit_below_accuracy,
        invented=data.invented,
        figures=figures,
    )
    run = Run(folder, info)
    run.save_info()
    network.save_weights(folder / WEIGHTS)
    if info.refit:
        log.info("Recordings are few: training again on all of them")
        everything = mixer_of(split.training + split.validation, data.training_noise, clip_count)
        epochs = min(settings.epochs, max(_MIN_REFIT_EPOCHS, kept_epoch))
        network.set_weights(starting_weights)
        schedule = settings.model_copy(update={"epochs": epochs})
        goal = labelling_goal(network, draw(len(validation[1]), everything))
        fit(network, lessons(everything), goal, schedule)
        network.save_weights(folder / REFIT_WEIGHTS)
    save_holdout(folder / VALIDATION, split.validation, data.validation_noise)
    mapped = rng.permutation(len(truth))[:_MAPPED_WINDOWS]
    plots = [
        *spectrum_plots(split.training, data.labels, hearing),
        learning_curves(
            history, kept_epoch, "Both curves are on augmented examples, which are harder than recordings."
        ),
        embedding_map(embeddings[mapped], truth[mapped], data.labels, settings.seed),
    ]
    write_report(run, _notes(info, hearing.window_s / 4 + method.confirm_s) + data.remarks, plots)
    return run


def _is_scarce(split: Split) -> bool:
    """Whether some class gave up one of its very few recordings."""
    groups = groups_per_label(split.training)
    return any(count < _REFIT_BELOW_GROUPS for label, count in groups.items() if label not in split.by_time)


def _notes(info: RunInfo, slow_s: float) -> list[str]:
    notes = []
    if info.data == "simulated":
        notes.append("This model was trained on simulated sound. It says nothing about a real machine.")
    if info.invented:
        notes.append("No fault was named. The figures for 'unusual' are about invented changes to the normal sound.")
    if info.refit:
        notes.append(
            "Recordings are few, so the network was then trained again on all of them, and that one is flashed. "
            "These figures are the first network's."
        )
    if by_time := info.figures["split_by_time"]:
        notes.append(
            f"No recording could be spared for {', '.join(by_time)}, so the sound was split by time with a gap. "
            "These figures do not show that the model works on another recording."
        )
    evidence = np.triu(info.figures["evidence_s"])
    if close := [f"{info.labels[a]} and {info.labels[b]}" for a, b in np.argwhere(evidence > slow_s)]:
        notes.append(f"These classes sound alike, so a change between them takes longer to detect: {'; '.join(close)}.")
    return notes
