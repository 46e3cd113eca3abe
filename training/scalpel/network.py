"""Bidirectional GRUs, multi-head attention, a softmax per step and an EWMA over the steps."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from edge_app.apps.scalpel.application import Scalpel
from training.scalpel.settings import Settings
from training.weights import EMBEDDING, HEAD

_CELLS = {"gru": layers.GRU, "lstm": layers.LSTM, "rnn": layers.SimpleRNN}


def step_weights(steps: int, alpha: float) -> NDArray[np.float32]:
    """What each step contributes to the last value of an EWMA that starts at the first step."""
    weights = alpha * (1 - alpha) ** np.arange(steps - 1, -1, -1, dtype=np.float64)
    weights[0] /= alpha
    return weights.astype(np.float32)


class StepEwma(layers.Layer):
    """Smooths the scores of a window's steps into one score for each label."""

    def __init__(self, alpha: float) -> None:
        super().__init__(name="step_ewma")
        self._alpha = alpha

    def call(self, scores: Any) -> Any:
        # One weighted sum rounds once in int8; the recurrence would round at every step.
        return ops.sum(scores * step_weights(scores.shape[1], self._alpha)[:, None], axis=1)


class FocusedAttention(layers.Layer):
    """Self-attention whose loss grows with the entropy of its rows, so that it picks few steps."""

    def __init__(self, heads: int, width: int, entropy_weight: float) -> None:
        super().__init__(name="attention")
        self._attention = layers.MultiHeadAttention(heads, max(1, width // heads))
        self._entropy_weight = entropy_weight

    def build(self, shape: tuple[int | None, ...]) -> None:
        self._attention.build(shape, shape)

    def call(self, states: Any, training: bool = False) -> Any:
        attended, rows = self._attention(states, states, return_attention_scores=True)
        if training:
            entropy = -ops.sum(rows * ops.log(rows + 1e-9), axis=-1)
            self.add_loss(self._entropy_weight * ops.mean(entropy))
        return attended


def _with_changes(features: Any, bins: int) -> Any:
    """Append how far each band is from its own recent level.

    A fault replaces the sound before it, while noise only adds to it. That holds for any tool.
    """
    bands = features[..., bins:-1] + features[..., -1:]
    earlier = ops.mean(bands[:, : max(1, features.shape[1] - 2)], axis=1, keepdims=True)
    return ops.concatenate([features, bands - earlier], axis=-1)


def build_network(settings: Settings, application: Scalpel, labels: int, batch_size: int | None = None) -> keras.Model:
    shape = application.features(np.zeros((1, application.audio_spec.window_samples), np.float32)).shape[1:]
    features = keras.Input(shape, batch_size=batch_size)
    states = features
    if application.settings.features == "spectrum":
        states = _with_changes(features, application.settings.bins)
    for depth in range(settings.layers):
        # Unrolled, because the converter crashes on a recurrent loop.
        name = f"recurrent_{depth}"
        recurrent = _CELLS[settings.cell](settings.units, return_sequences=True, unroll=True, name=name)
        if settings.bidirectional:
            recurrent = layers.Bidirectional(recurrent, name=name)
        states = recurrent(states)
    if settings.heads:
        # A residual path and dropout regularize it: layer normalization would leave float tensors.
        states = states + FocusedAttention(settings.heads, states.shape[-1], settings.entropy_weight)(states)
    states = layers.Dropout(settings.dropout, name=EMBEDDING)(states)
    scores = layers.Dense(labels, activation="softmax", name=HEAD)(states)
    return keras.Model(features, StepEwma(settings.step_alpha)(scores))
