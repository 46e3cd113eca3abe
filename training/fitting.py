"""The training loop: with progress, stopping early, keeping the best weights, and resuming."""

import hashlib
import math
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from hw.errors import InputError
from training.checkpoint import Checkpoint, History, Progress
from training.devices import Batch, training_step
from training.schedule import Schedule
from training.weights import EMBEDDING

_SCORED_AT_ONCE = 256

Draw = Callable[[int], Batch]


@dataclass(frozen=True)
class Objective:
    """What a network is trained for."""

    loss: Any  # as Keras takes it
    validate: Callable[[], dict[str, float]]  # gives `loss` and one other figure
    merit: Callable[[dict[str, float]], float]  # of those figures; higher is better
    tolerance: float = 0.0  # a later epoch this close to the best is the one kept
    metrics: Sequence[str] = ()
    averages: bool = False  # keep the mean of every epoch's weights, where no held-out data can choose one


def classification_objective(network: keras.Model, validation: Batch) -> Objective:
    """Cross-entropy plus the network's own losses."""
    return Objective(
        "sparse_categorical_crossentropy",
        lambda: network.test_on_batch(*validation, return_dict=True),
        lambda figures: -figures["loss"],
        metrics=["accuracy"],
    )


def scores_and_embeddings(
    network: keras.Model, features: Callable[[Any], NDArray[Any]], raw: Any
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The scores and the last hidden layer for `raw` inputs. Of a sequence of embeddings, the newest is taken."""
    hidden = network.get_layer(EMBEDDING).output
    if len(hidden.shape) > 2:
        hidden = hidden[:, -1]
    probe = keras.Model(network.input, [network.output, hidden])
    batches = (raw[start : start + _SCORED_AT_ONCE] for start in range(0, len(raw), _SCORED_AT_ONCE))
    scores, embeddings = zip(*(probe.predict_on_batch(features(batch)) for batch in batches), strict=True)
    return np.concatenate(scores), np.concatenate(embeddings)


def fit(
    network: keras.Model, draw: Draw, objective: Objective, schedule: Schedule, checkpoint: Checkpoint | None = None
) -> tuple[History, int]:
    """Train the network and leave it with its best weights. Returns each epoch's figures, and that epoch."""
    steps = max(1, schedule.epoch_size // schedule.batch_size)
    _compile(network, objective, schedule, steps)
    variables = [*network.variables, *network.optimizer.variables]
    first = draw(schedule.batch_size)
    learn = training_step(network, first)
    identity = _identity(network, first, schedule)
    progress = checkpoint.resume(identity) if checkpoint else Progress()
    for variable, value in zip(variables, progress.variables, strict=bool(progress.epoch)):
        variable.assign(value)
    bar = tqdm(total=schedule.epochs, initial=progress.epoch, desc="Training", unit="epoch", file=sys.stderr)
    with bar:
        while not progress.is_over:
            network.reset_metrics()
            _learn_epoch(learn, draw, schedule.batch_size, steps)
            trained = network.get_metrics_result()
            network.reset_metrics()
            validated = objective.validate()
            for key, value in (trained | {f"val_{key}": value for key, value in validated.items()}).items():
                progress.history.setdefault(key, []).append(round(float(value), 5))
            _end_epoch(progress, network, validated, objective, schedule)
            if checkpoint:
                progress.variables = [variable.numpy() for variable in variables]
                checkpoint.save(identity, progress)
            summary = ", ".join(f"{key} {value:.3f}" for key, value in validated.items())
            bar.set_postfix_str(f"validation {summary}", refresh=False)
            bar.update()
    if not progress.kept_weights:
        raise InputError("training diverged; give --set a lower learning_rate")
    network.set_weights(progress.kept_weights)
    return progress.history, progress.kept_epoch


def _compile(network: keras.Model, objective: Objective, schedule: Schedule, steps: int) -> None:
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps * schedule.epochs, alpha=0.02, warmup_target=schedule.learning_rate, warmup_steps=steps // 2
    )
    with network.distribute_strategy.scope():
        optimizer = keras.optimizers.AdamW(rate, weight_decay=schedule.weight_decay, global_clipnorm=1.0)
        optimizer.exclude_from_weight_decay(var_names=["pretrained"])  # decay would only make them forget
        network.compile(optimizer, loss=objective.loss, metrics=list(objective.metrics), jit_compile=False)
        optimizer.build(network.trainable_variables)


def _identity(network: keras.Model, first: Batch, schedule: Schedule) -> str:
    """A digest of this training. All is seeded, so its settings, starting weights and first batch decide it."""
    digest = hashlib.sha256(schedule.model_dump_json().encode())
    for array in (*network.get_weights(), *first):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _learn_epoch(learn: Callable[[Batch], None], draw: Draw, batch_size: int, steps: int) -> None:
    """The next batch is drawn during each step, but not across epochs: a checkpoint would lose it."""
    with ThreadPoolExecutor(1) as drawer:
        upcoming = drawer.submit(draw, batch_size)
        for left in reversed(range(steps)):
            batch = upcoming.result()
            if left:
                upcoming = drawer.submit(draw, batch_size)
            learn(batch)


def _end_epoch(
    progress: Progress, network: keras.Model, validated: dict[str, float], objective: Objective, schedule: Schedule
) -> None:
    progress.epoch += 1
    epoch = progress.epoch
    if not math.isfinite(validated["loss"]):
        progress.is_over = True
        return
    merit = float(objective.merit(validated))
    newest = network.get_weights()
    progress.best_merit = merit if progress.best_merit is None else max(progress.best_merit, merit)
    if objective.averages:
        pairs = zip(progress.kept_weights or newest, newest, strict=True)
        progress.kept_epoch = epoch
        progress.kept_weights = [mean + (new - mean) / epoch for mean, new in pairs]
    elif merit >= progress.best_merit - objective.tolerance:
        progress.kept_epoch = epoch
        progress.kept_weights = newest
    progress.is_over = epoch == schedule.epochs or epoch - progress.kept_epoch >= schedule.patience
