"""The training loop: seeded, with progress, stopping early and keeping the best weights."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import keras
import tensorflow as tf
from numpy.typing import NDArray
from tqdm import tqdm

from hw.errors import InputError
from training.schedule import Schedule

Batch = tuple[NDArray[Any], NDArray[Any]]
History = dict[str, list[float]]


def start_tensorflow(seed: int, threads: int) -> None:
    """Make the run repeatable. `threads` may be 0 for all cores."""
    with suppress(RuntimeError):  # fixed once TensorFlow has started
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def fit(network: keras.Model, draw: Callable[[int], Batch], validation: Batch, schedule: Schedule) -> History:
    """Minimize cross-entropy plus the network's own losses. The next batch is drawn while one is learnt."""
    steps = max(1, schedule.epoch_size // schedule.batch_size)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps * schedule.epochs, alpha=0.02, warmup_target=schedule.learning_rate, warmup_steps=steps // 2
    )
    network.compile(
        keras.optimizers.AdamW(rate, weight_decay=schedule.weight_decay, global_clipnorm=1.0),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )
    history: History = defaultdict(list)
    best_loss, best_epoch, best_weights = math.inf, 0, None
    bar = tqdm(total=schedule.epochs, desc="Training", unit="epoch", file=sys.stderr)
    with bar, ThreadPoolExecutor(1) as drawer:
        upcoming = drawer.submit(draw, schedule.batch_size)
        for epoch in range(schedule.epochs):
            trained = []
            for _ in range(steps):
                batch, upcoming = upcoming.result(), drawer.submit(draw, schedule.batch_size)
                trained.append(network.train_on_batch(*batch, return_dict=True))
            network.reset_metrics()
            validated = network.test_on_batch(*validation, return_dict=True)
            for key in ("loss", "accuracy"):
                history[key].append(round(sum(float(step[key]) for step in trained) / steps, 5))
                history[f"val_{key}"].append(round(float(validated[key]), 5))
            bar.set_postfix_str(f"validation loss {validated['loss']:.3f}, accuracy {validated['accuracy']:.1%}", False)
            bar.update()
            if validated["loss"] < best_loss:
                best_loss, best_epoch, best_weights = validated["loss"], epoch, network.get_weights()
            elif epoch - best_epoch >= schedule.patience or not math.isfinite(validated["loss"]):
                break
    if best_weights is None:
        raise InputError("training diverged; give --set a lower learning_rate")
    network.set_weights(best_weights)
    return dict(history)


def copy_weights(source: keras.Model, target: keras.Model, skip: str | None) -> int:
    """Copy each layer that has the same name and shapes, and return how many there were."""
    layers = {layer.name: layer for layer in source.layers if layer.weights and layer.name != skip}
    copied = 0
    for layer in target.layers:
        if layer.name in layers and [w.shape for w in layer.weights] == [w.shape for w in layers[layer.name].weights]:
            layer.set_weights(layers[layer.name].get_weights())
            copied += 1
    return copied
