"""The network for a set without a fault. The applications' own would learn so little sound by heart."""

from collections import deque
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from edge_app.apps.sound.application import SoundApplication
from training.devices import Batch
from training.weights import EMBEDDING, HEAD

_BLOCKS = 10
_NEWEST_BLOCKS = 2
_UNITS = (128, 64)
_DROPOUT = 0.1
_ECHOES = 4
_RECENT_WINDOWS = 6000


def build_network(application: SoundApplication, labels: int, batch_size: int | None = None) -> keras.Model:
    """A dense network on each feature's mean, mean absolute deviation, extremes and newest value."""
    example = application.features(np.zeros((1, application.audio_spec.window_samples), np.float32))
    features = keras.Input(example.shape[1:], batch_size)
    steps = example.shape[1]
    block = max(1, steps // _BLOCKS)
    blocks = layers.AveragePooling1D(block)(features[:, steps % block :])
    mean = ops.mean(blocks, axis=1, keepdims=True)
    summaries = [
        mean[:, 0],
        ops.mean(ops.abs(features - mean), axis=1),
        ops.min(blocks, axis=1),  # what lasts through the whole window, as a bang does not
        ops.max(blocks, axis=1),
        ops.mean(blocks[:, -_NEWEST_BLOCKS:], axis=1),
    ]
    states = ops.concatenate(summaries, axis=-1) * (1 / application.feature_spread)
    for depth, units in enumerate(_UNITS):
        states = layers.Dense(units, activation="relu", name=f"summary_{depth}")(states)
    states = layers.Dropout(_DROPOUT, name=EMBEDDING)(states)
    return keras.Model(features, layers.Dense(labels, activation="softmax", name=HEAD)(states))


def echoing(draw: Callable[[int], Batch], rng: np.random.Generator) -> Callable[[int], Batch]:
    """Data echoing: most of a batch are recent windows again, since making one takes longer than learning it."""
    recent: deque[tuple[NDArray[Any], int]] = deque(maxlen=_RECENT_WINDOWS)

    def draw_again(count: int) -> Batch:
        recent.extend(zip(*draw(max(1, count // _ECHOES)), strict=True))
        features, labels = zip(*(recent[at] for at in rng.integers(len(recent), size=count)), strict=True)
        return np.stack(features), np.array(labels)

    return draw_again
