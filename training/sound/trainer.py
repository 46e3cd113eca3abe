"""Fits the network to a prepared set and writes the run."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from training.devices import new_network
from training.fitting import Draw, classification_objective, fit, scores_and_embeddings
from training.metrics import classification_figures
from training.report import embedding_map, learning_curves, write_report
from training.request import TrainingRequest
from training.run import REFIT_WEIGHTS, VALIDATION, WEIGHTS, Run, RunInfo
from training.sound import unusual_network
from training.sound.clips import Clip, groups_per_label, place_windows
from training.sound.holdout import save_holdout
from training.sound.input_profile import sound_profiles
from training.sound.plan import TrainingPlan
from training.sound.plots import spectrum_plots
from training.sound.reaction import float_reaction
from training.sound.splitting import Split
from training.weights import Network, start_from

_SCORED_WINDOWS_PER_LABEL = 1500
_MIN_REFIT_EPOCHS = 4
_REFIT_BELOW_GROUPS = 4
log = logging.getLogger(__name__)


def train(
    plan: TrainingPlan,
    request: TrainingRequest,
    folder: Path,
    build_network: Callable[[], Network],
    load_network: Callable[[Run, str], Network],
) -> Run:
    data = plan.data
    settings = plan.settings
    rng = plan.rng
    init = request.init
    application = data.application
    audio_spec = data.application.audio_spec
    split = data.split
    labels = data.with_no_machine.labels
    log.info(
        "Listening up to %.0f Hz at a rate of %d Hz, for %s",
        audio_spec.top_hz,
        audio_spec.rate_hz,
        ", ".join(data.labels),
    )

    def batches(clips: list[Clip]) -> Draw:
        fresh = partial(plan.draw, plan.training_mixer(clips))
        if data.invented:
            return unusual_network.echoing(fresh, rng)
        return fresh

    draw = batches(split.training)
    validation_mixer = plan.validation_mixer(split.validation)
    # The network's operations are too small to share between threads, and drawing batches needs a core.
    network = new_network(build_network, settings, 1)
    if init and init.info.invented == data.invented:  # otherwise the two networks have nothing in common
        start_from(init, load_network(init, init.final_weights), network, labels)
    starting_weights = network.get_weights()
    objective = classification_objective(network, plan.validation_batch(validation_mixer))
    history, kept_epoch = fit(network, draw, objective, settings, request.checkpoint("first", rng))

    length = audio_spec.window_samples
    windows, truth = place_windows(split.validation, length, length // 4, _SCORED_WINDOWS_PER_LABEL)
    scores, embeddings = scores_and_embeddings(network, lambda batch: application.features(np.stack(batch)), windows)
    figures: dict[str, Any] = {
        "validation": classification_figures(truth, scores.argmax(axis=1), labels),
        "evidence_s": plan.evidence_s.round(5).tolist(),
        "split_by_time": [data.labels[label] for label in split.by_time],
        "history": history,
    }
    if plan.timing.confirm_s:  # it is most of the reaction, so the rule that `quantize` fits will change little
        figures["validation"] |= float_reaction(network, plan, validation_mixer)
    run = Run.create(
        folder,
        plan.application_name,
        data.with_no_machine,
        application.settings,
        settings,
        normal_for_s=data.normal_for_s,
        familiar=sound_profiles(data, settings, plan.noise_style),
        refit=_is_scarce(split) and figures["validation"]["accuracy"] < plan.refit_below_accuracy,
        invented=data.invented,
        figures=figures,
    )
    network.save_weights(folder / WEIGHTS)
    if run.info.refit:
        log.info("Recordings are few: training again on all of them")
        everything = split.training + split.validation
        network.set_weights(starting_weights)
        schedule = settings.model_copy(update={"epochs": min(settings.epochs, max(_MIN_REFIT_EPOCHS, kept_epoch))})
        objective = classification_objective(network, plan.validation_batch(plan.training_mixer(everything)))
        fit(network, batches(everything), objective, schedule, request.checkpoint("refit", rng))
        network.save_weights(folder / REFIT_WEIGHTS)
    save_holdout(folder / VALIDATION, split.validation, data.validation_noise, audio_spec)
    plots = [
        *spectrum_plots(split.training, data.labels, audio_spec),
        learning_curves(
            history, kept_epoch, "Both curves are on augmented examples, which are harder than recordings."
        ),
        embedding_map(embeddings, truth, data.labels, settings.seed),
    ]
    write_report(run, _notes(run.info, audio_spec.window_s / 4 + plan.timing.confirm_s) + data.remarks, plots)
    return run


def _is_scarce(split: Split) -> bool:
    """Whether some class gave up one of its very few recordings."""
    groups = groups_per_label(split.training)
    return any(count < _REFIT_BELOW_GROUPS for label, count in groups.items() if label not in split.by_time)


def _notes(info: RunInfo, slow_s: float) -> list[str]:
    notes = []
    if info.invented:
        notes.append("No fault was named. The figures for 'unusual' are about invented changes to the normal sound.")
    if info.refit:
        notes.append(
            "Recordings are few, so the network was then trained again on all of them, and that one is flashed. "
            "These figures are the first network's."
        )
    by_time = info.figures["split_by_time"]
    if by_time:
        notes.append(
            f"No recording could be spared for {', '.join(by_time)}, so the sound was split by time with a gap. "
            "These figures do not show that the model works on another recording."
        )
    evidence = np.triu(info.figures["evidence_s"])
    close = [f"{info.labels[a]} and {info.labels[b]}" for a, b in np.argwhere(evidence > slow_s)]
    if close:
        notes.append(f"These classes sound alike, so a change between them takes longer to detect: {'; '.join(close)}.")
    return notes
