"""Trains the RBMs one after the other, then the rest on the labels, and writes the run."""

import logging
from pathlib import Path

import keras
import numpy as np

from training.checkpoint import Checkpoint, History
from training.devices import Batch, new_network
from training.fitting import classification_objective, fit, scores_and_embeddings
from training.metrics import classification_figures
from training.report import embedding_map, learning_curves, write_report
from training.request import TrainingRequest
from training.rivets import plots
from training.rivets.augment import Augmenter
from training.rivets.data import RivetSet
from training.rivets.network import build_network, load_network
from training.rivets.pretraining import pretrain
from training.rivets.rbm import Gcrbm
from training.rivets.settings import Settings
from training.run import VALIDATION, WEIGHTS, Run
from training.weights import start_from

_PRETRAINING_RIVETS = 4096
_CALIBRATION_RIVETS = 500
_VALIDATION_DRAWS = 2048
_MOST_HELD_OUT = 5000
log = logging.getLogger(__name__)


def train(data: RivetSet, settings: Settings, request: TrainingRequest, folder: Path, rng: np.random.Generator) -> Run:
    network = new_network(lambda: build_network(settings, len(data.labels)), settings, threads=1)
    init = request.init
    first_kernels = {layer.name: layer.kernel.numpy() for layer in network.layers if isinstance(layer, Gcrbm)}
    if init:
        start_from(init, load_network(init, init.final_weights), network, data.labels)
    unlabelled = data.application.features(data.training.thinned(_PRETRAINING_RIVETS).rivets)
    errors = {}
    for name, kernel in first_kernels.items():
        rbm = network.get_layer(name)
        if np.array_equal(rbm.kernel.numpy(), kernel):  # --init did not bring it
            log.info("Training %s without labels", name)
            errors[name] = pretrain(network, rbm, unlabelled, settings, rng)
        if not settings.fine_tune:
            rbm.trainable = False
    history, kept_epoch = train_classifier(network, data, settings, rng, request.checkpoint("first", rng))

    rivets, truth = data.validation.thinned(_MOST_HELD_OUT)
    scores, embeddings = scores_and_embeddings(network, data.application.features, rivets)
    run = Run.create(
        folder,
        "rivets",
        data,
        data.application.settings,
        settings,
        figures={
            "validation": classification_figures(truth, scores.argmax(axis=1), data.labels),
            "history": history,
            "reconstruction_error": errors,
        },
    )
    network.save_weights(folder / WEIGHTS)
    calibration = Augmenter(data.training, settings.mirror, rng).draw(_CALIBRATION_RIVETS).rivets
    np.savez(folder / VALIDATION, rivets=rivets, truth=truth, calibration=calibration)
    shown = [plots.gate_curves(data.sample), plots.label_means(data)]
    if errors:
        shown.append(plots.reconstruction(errors))
    shown += [
        learning_curves(history, kept_epoch, "Both curves are on augmented rivets, which are harder than scans."),
        embedding_map(embeddings, truth, data.labels, settings.seed),
    ]
    write_report(run, _notes(data), shown)
    return run


def train_classifier(
    network: keras.Model,
    data: RivetSet,
    settings: Settings,
    rng: np.random.Generator,
    checkpoint: Checkpoint | None = None,
) -> tuple[History, int]:
    """Train the network on the labels. Returns each epoch's figures, and the epoch whose weights were kept."""
    training, validating = (Augmenter(side, settings.mirror, rng) for side in (data.training, data.validation))

    def draw(count: int, augmenter: Augmenter = training) -> Batch:
        rivets, truth = augmenter.draw(count)
        return data.application.features(rivets), truth

    objective = classification_objective(network, draw(_VALIDATION_DRAWS, validating))
    return fit(network, draw, objective, settings, checkpoint)


def _notes(data: RivetSet) -> list[str]:
    notes = []
    unseen = [label for index, label in enumerate(data.labels) if index not in data.validation.truth]
    if unseen:
        notes.append(f"No validation plate has {', '.join(unseen)}, so these figures leave that out.")
    return notes + data.remarks + [f"Left out {reason}." for reason in data.left_out]
