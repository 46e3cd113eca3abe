"""DRSN-MF: a 1-D branch for prosody and a 2-D branch for each cepstrum, each ending in a BiLSTM with attention."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from edge_app.apps.boiler.application import STEPS_PER_SPREAD, Boiler
from edge_app.apps.boiler.cepstra import CEPSTRA, PROSODIC
from training.boiler.settings import LEAST_FRAMES, Settings
from training.lstm import Lstm
from training.weights import EMBEDDING, HEAD

_PROSODY_POOLS = (5, 3)
_CEPSTRUM_KERNELS = (5, 5, 3)
_MOMENTUM = 0.9
_LEAKY_SLOPE = 0.1


class SoftThreshold(layers.Layer):
    """Shrinks each channel towards zero by a learnt share of its mean magnitude.

    No tensor here can go dead, as one behind a ReLU of few units does: its int8 scale would be next to nothing,
    and XNNPACK refuses to load a layer that must scale up by 256 or more. So tanh takes the ReLU's place, the share
    is bounded away from zero, and the shrinking is a clip and not two ReLUs.
    """

    _HIDDEN = 8
    _MOST_LOGIT = 4.0

    def build(self, shape: tuple[int, ...]) -> None:
        self._hidden = layers.Dense(self._HIDDEN, "tanh")
        self._logits = layers.Dense(shape[-1], "tanh")
        self._hidden.build(shape)
        self._logits.build((*shape[:-1], self._HIDDEN))

    def call(self, x: Any) -> Any:
        magnitude = ops.mean(ops.abs(x), axis=(1, 2), keepdims=True)
        threshold = magnitude * ops.sigmoid(self._MOST_LOGIT * self._logits(self._hidden(magnitude)))
        lower = threshold * np.full(x.shape[-1], -1, np.float32)  # a negation would stay in float
        return x - ops.minimum(ops.maximum(x, lower), threshold)


class AttentionPool(layers.Layer):
    """A weighted mean of the steps. Each has a bias of its own, since the newest decide what a window is."""

    def build(self, shape: tuple[int, ...]) -> None:
        self._hidden = layers.Dense(shape[-1] // 2, "tanh")
        self._score = layers.Dense(1, use_bias=False)
        self._hidden.build(shape)
        self._score.build((*shape[:-1], shape[-1] // 2))
        self._recency = self.add_weight((shape[1],), lambda size, dtype: ops.linspace(-1.0, 1.0, size[0], dtype=dtype))

    def call(self, states: Any) -> Any:
        weights = ops.softmax(ops.squeeze(self._score(self._hidden(states)), -1) + self._recency)
        return ops.sum(states * ops.expand_dims(weights, -1), axis=1)


def _activated(x: Any, name: str, leaky: bool = False) -> Any:
    activation = layers.LeakyReLU(_LEAKY_SLOPE) if leaky else layers.ReLU()
    return activation(layers.BatchNormalization(momentum=_MOMENTUM, name=f"{name}_norm")(x))


def _shrinkage_unit(x: Any, name: str) -> Any:
    residual = x
    for depth in range(2):
        conv = layers.Conv2D(x.shape[-1], 3, padding="same", name=f"{name}_conv{depth}")
        residual = conv(_activated(residual, f"{name}_{depth}", leaky=True))  # three channels can all die
    return x + SoftThreshold(name=f"{name}_threshold")(residual)


def _newest(x: Any, multiple: int) -> Any:
    """Drop the oldest frames down to a multiple, or pooling would drop the newest."""
    return x[:, x.shape[1] % multiple :] if x.shape[1] % multiple else x


def _summary(steps: Any, name: str, settings: Settings) -> Any:
    # Unrolled, because the converter crashes on a recurrent loop.
    recurrent = Lstm(settings.units, return_sequences=True, unroll=True, name=f"{name}_lstm")
    states = layers.Bidirectional(recurrent, name=f"{name}_lstm")(steps)
    return layers.Dropout(settings.dropout)(AttentionPool(name=f"{name}_attention")(states))


def _prosody_branch(x: Any, settings: Settings) -> Any:
    x = _newest(x, int(np.prod(_PROSODY_POOLS)))
    for depth, pool in enumerate(_PROSODY_POOLS):
        x = layers.Conv1D(settings.kernels, 5, padding="same", use_bias=False, name=f"prosody_conv{depth}")(x)
        x = layers.MaxPooling1D(pool)(_activated(x, f"prosody_{depth}"))
    return _summary(x, "prosody", settings)


def _cepstrum_branch(merged: Any, name: str, settings: Settings) -> Any:
    """`merged` is (steps, coefficients, 3). Time is pooled only as far as still tells when a leak began."""
    halvings = min(len(_CEPSTRUM_KERNELS), (LEAST_FRAMES // settings.merged_frames).bit_length() - 1)
    merged = _newest(merged, 2**halvings)
    x = merged
    for unit in range(settings.shrinkage_units):
        x = _shrinkage_unit(x, f"{name}_shrinkage{unit}")
    for depth, size in enumerate(_CEPSTRUM_KERNELS):
        x = layers.Conv2D(settings.kernels, size, padding="same", use_bias=False, name=f"{name}_conv{depth}")(x)
        x = layers.AveragePooling2D((2 if depth < halvings else 1, 2))(_activated(x, f"{name}_{depth}"))
    steps = layers.Reshape((x.shape[1], -1))(x)
    if settings.bypass:  # pooling blurs the first coefficients, which hold the spectrum's outline
        outline = layers.AveragePooling1D(2**halvings)(merged[:, :, : settings.bypass, 0])
        steps = layers.Concatenate()([steps, outline])
    return _summary(steps, name, settings)


def _fused(summaries: list[Any], fusion: str, labels: int) -> Any:
    joined = layers.Add(name=EMBEDDING) if fusion == "add" else layers.Concatenate(name=EMBEDDING)
    embedding = joined(summaries)
    if fusion in ("add", "concatenate"):
        return layers.Dense(labels, "softmax", name=HEAD)(embedding)
    parts = ops.split(embedding, len(summaries), axis=-1)
    logits = ops.stack([layers.Dense(labels, name=f"{HEAD}{index}")(part) for index, part in enumerate(parts)], 1)
    if fusion == "mean":
        return ops.mean(ops.softmax(logits), axis=1)
    # The greatest scores, scaled to sum to one as the alarm needs them, without an int8 division.
    return ops.softmax(ops.max(ops.log_softmax(logits), axis=1))


def build_network(settings: Settings, application: Boiler, labels: int, batch_size: int | None = None) -> keras.Model:
    given = application.settings
    features = keras.Input((given.frames, given.width), batch_size)
    summaries = [_prosody_branch(features[..., :PROSODIC] * (1 / STEPS_PER_SPREAD), settings)]
    cepstra = _newest(features[..., PROSODIC:], settings.merged_frames)
    merged = layers.AveragePooling1D(settings.merged_frames)(cepstra) * (1 / STEPS_PER_SPREAD)
    for name, cepstrum in zip(CEPSTRA, ops.split(merged, len(CEPSTRA), axis=-1), strict=True):
        summaries.append(_cepstrum_branch(layers.Reshape((merged.shape[1], -1, 3))(cepstrum), name, settings))
    return keras.Model(features, _fused(summaries, settings.fusion, labels))
