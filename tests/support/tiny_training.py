"""A network of two layers, trained on random numbers."""

import keras
import numpy as np

from training.checkpoint import Checkpoint
from training.devices import new_network
from training.fitting import classification_objective, fit
from training.schedule import Schedule

SCHEDULE = Schedule(epochs=4, epoch_size=45, batch_size=15, learning_rate=0.1)


def trained(path=None, schedule=SCHEDULE, stop_at_draw=None, dropout=0.2, shift=0.0, layers=()):
    """Its weights, its history, and how many batches it drew."""
    rng = np.random.default_rng(1)
    draws = []

    def draw(count):
        draws.append(count)
        if len(draws) == stop_at_draw:
            raise KeyboardInterrupt
        features = rng.normal(shift, 1, (count, 3)).astype(np.float32)
        return features, (features.sum(axis=1) > 0).astype(np.int64)

    def build():
        hidden = [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(dropout), *layers]
        return keras.Sequential([keras.Input((3,)), *hidden, keras.layers.Dense(2, "softmax")])

    network = new_network(build, schedule, threads=1)
    history, _ = fit(
        network, draw, classification_objective(network, draw(32)), schedule, path and Checkpoint(path, rng)
    )
    return np.concatenate([each.ravel() for each in network.get_weights()]), history, len(draws)
