"""Where TensorFlow trains: on every GPU, or on the CPU."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from training.schedule import Schedule

Batch = tuple[NDArray[Any], NDArray[Any]]
log = logging.getLogger(__name__)


def start_tensorflow(seed: int, threads: int) -> None:
    """Make the run repeatable. `threads` may be 0 for all cores."""
    with suppress(RuntimeError):  # fixed once TensorFlow has started
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def new_network(build: Callable[[], keras.Model], schedule: Schedule, threads: int) -> keras.Model:
    """Build a seeded network, with a copy on each device if there are several."""
    start_tensorflow(schedule.seed, threads)
    devices = (tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU"))[: schedule.batch_size]
    if len(devices) == 1:
        return build()
    log.info("Sharing each batch among %d devices", len(devices))
    with tf.distribute.MirroredStrategy(devices).scope():
        return build()


def predict(network: keras.Model, features: NDArray[Any]) -> NDArray[Any]:
    """The scores for a batch. With several devices, Keras returns them once for each."""
    return np.asarray(network.predict_on_batch(features))[: len(features)]


def training_step(network: keras.Model, example: Batch) -> Callable[[Batch], None]:
    """One step of a compiled network. Keras's own `train_on_batch` would give every device the whole batch."""
    strategy = network.distribute_strategy
    if strategy.num_replicas_in_sync > 1:  # mirrored metrics cannot be made within a step
        network.test_on_batch(*example)
    step = tf.function(lambda shares: strategy.run(network.train_step, args=(shares,)), autograph=False)

    def learn(batch: Batch) -> None:
        shares = list(zip(*(np.array_split(part, strategy.num_replicas_in_sync) for part in batch), strict=True))

        def share_of(replica: Any) -> tuple[Any, ...]:
            return tuple(map(tf.constant, shares[replica.replica_id_in_sync_group]))

        step(strategy.experimental_distribute_values_from_function(share_of))

    return learn
