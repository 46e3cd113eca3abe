"""Trains the RBMs one after the other, then the rest on the labels, and writes the run."""

import logging
from pathlib import Path

import keras
import numpy as np

from training.fitting import EMBEDDING, HEAD, Batch, fit, labelling_goal, start_from, start_tensorflow
from training.metrics import classification_figures
from training.report import embedding_map, learning_curves, write_report
from training.rivets import plots
from training.rivets.augment import Augmenter
from training.rivets.data import RivetSet
from training.rivets.network import build_network, load_network
from training.rivets.rbm import Gcrbm, pretrain
from training.rivets.settings import Settings
from training.run import VALIDATION, WEIGHTS, Run, RunInfo

_PRETRAINING_RIVETS = 4096
_CALIBRATION_RIVETS = 500
_MAPPED_RIVETS = 600
log = logging.getLogger(__name__)


def train(data: RivetSet, settings: Settings, init: Run | None, folder: Path, rng: np.random.Generator) -> Run:
    features = data.application.features
    training, validating = (Augmenter(side, settings.mirror, rng) for side in (data.training, data.validation))

    def draw(count: int, augmenter: Augmenter = training) -> Batch:
        rivets, truth = augmenter.draw(count)
        return features(rivets), truth

    start_tensorflow(settings.seed, threads=1)
    network = build_network(settings, len(data.labels))
    rbms = [layer for layer in network.layers if isinstance(layer, Gcrbm)]
    blank = [rbm.kernel.numpy() for rbm in rbms]
    if init:
        start_from(init, load_network(init, init.final_weights), network, data.labels, HEAD)
    unlabelled = features(rng.permutation(data.training.rivets)[:_PRETRAINING_RIVETS])
    errors = {}
    for rbm, kernel in zip(rbms, blank, strict=True):
        if np.array_equal(rbm.kernel.numpy(), kernel):  # --init did not bring it
            log.info("Training %s without labels", rbm.name)
            inputs = keras.Model(network.input, rbm.input).predict(unlabelled, batch_size=256, verbose=0)
            errors[rbm.name] = pretrain(rbm, inputs, settings, rng)
        if not settings.fine_tune:
            rbm.trainable = False
    history, kept_epoch = fit(network, draw, labelling_goal(network, draw(2048, validating)), settings)

    rivets, truth = data.validation
    probe = keras.Model(network.input, [network.output, network.get_layer(EMBEDDING).output])
    scores, embeddings = probe.predict(features(rivets), batch_size=256, verbose=0)
    info = RunInfo(
        application="rivets",
        data="simulated" if data.simulated else "real",
        labels=data.labels,
        normal=data.normal,
        front_end=data.application.settings.model_dump(),
        settings=settings.model_dump(),
        figures={
            "validation": classification_figures(truth, scores.argmax(axis=1), data.labels),
            "history": history,
            "reconstruction_error": errors,
        },
    )
    run = Run(folder, info)
    run.save_info()
    network.save_weights(folder / WEIGHTS)
    np.savez(folder / VALIDATION, rivets=rivets, truth=truth, calibration=training.draw(_CALIBRATION_RIVETS).rivets)
    mapped = rng.permutation(len(truth))[:_MAPPED_RIVETS]
    figures = [
        plots.gate_curves(data.sample),
        plots.label_means(data),
        *([plots.reconstruction(errors)] if errors else []),
        learning_curves(history, kept_epoch, "Both curves are on augmented rivets, which are harder than scans."),
        embedding_map(embeddings[mapped], truth[mapped], data.labels, settings.seed),
    ]
    write_report(run, _notes(data), figures)
    return run


def _notes(data: RivetSet) -> list[str]:
    notes = ["This model was trained on simulated scans. It says nothing about a real rivet."] * data.simulated
    if unseen := [label for index, label in enumerate(data.labels) if index not in data.validation.truth]:
        notes.append(f"No validation plate has {', '.join(unseen)}, so these figures leave that out.")
    return notes + data.remarks + [f"Left out {reason}." for reason in data.left_out]
