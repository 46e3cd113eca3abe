"""The training loop: seeded, with progress, stopping early and keeping the best weights."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf
from numpy.typing import NDArray
from tqdm import tqdm

from hw.errors import InputError
from training.schedule import Schedule

Batch = tuple[NDArray[Any], NDArray[Any]]
History = dict[str, list[float]]


def seed_everything(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def fit(network: keras.Model, draw: Callable[[int], Batch], validation: Batch, schedule: Schedule) -> History:
    steps = max(1, schedule.epoch_size // schedule.batch_size)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0,
        steps * schedule.epochs,
        alpha=0.02,
        warmup_target=schedule.learning_rate,
        warmup_steps=steps // 2,
    )
    network.compile(
        keras.optimizers.AdamW(rate, weight_decay=schedule.weight_decay, global_clipnorm=1.0),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )

    def batches() -> Iterator[Batch]:
        while True:
            yield draw(schedule.batch_size)

    signature = tuple(tf.TensorSpec((schedule.batch_size, *part.shape[1:]), part.dtype) for part in validation)
    with tqdm(total=schedule.epochs, desc="Training", unit="epoch", file=sys.stderr) as bar:

        def show(_epoch: int, logs: dict[str, float]) -> None:
            bar.set_postfix_str(f"validation loss {logs['val_loss']:.3f}, accuracy {logs['val_accuracy']:.1%}", False)
            bar.update()

        history: History = network.fit(
            tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(4),
            steps_per_epoch=steps,
            epochs=schedule.epochs,
            validation_data=validation,
            validation_batch_size=256,
            shuffle=False,
            verbose=0,
            callbacks=[
                keras.callbacks.EarlyStopping(patience=schedule.patience, restore_best_weights=True),
                keras.callbacks.LambdaCallback(on_epoch_end=show),
            ],
        ).history
    if not math.isfinite(history["val_loss"][0]):
        raise InputError("training diverged; lower the rate with --set learning_rate=")
    return history


def copy_weights(source: keras.Model, target: keras.Model, skip: str | None) -> int:
    """Copy each layer that has the same name and shapes, and return how many there were."""
    layers = {layer.name: layer for layer in source.layers if layer.weights and layer.name != skip}
    copied = 0
    for layer in target.layers:
        if layer.name in layers and [w.shape for w in layer.weights] == [w.shape for w in layers[layer.name].weights]:
            layer.set_weights(layers[layer.name].get_weights())
            copied += 1
    return copied
