"""A convolutional restricted Boltzmann machine with Gaussian visible units and probabilistic max-pooling."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import NDArray

from hw.errors import InputError
from training.rivets import swarm
from training.rivets.settings import Settings

_BATCH_SIZE = 32
_MOMENTUM = 0.5
_WEIGHT_DECAY = 0.01
_START_SPREAD = 0.1
_START_BIAS = -1.0  # a block then starts out off about as often as on
_JUDGED_EXAMPLES = 64


class Gcrbm(keras.layers.Layer):
    """At most one hidden unit in a pooling block is on. As a layer it gives each block's chance of that.

    Visible units have a variance of one, so the input is standardized first.
    """

    def __init__(self, filters: int, kernel: tuple[int, int], pool: tuple[int, int], name: str) -> None:
        super().__init__(name=name)
        self._filters, self._kernel_size, self._pool = filters, kernel, pool

    def get_config(self) -> dict[str, Any]:
        return {"filters": self._filters, "kernel": self._kernel_size, "pool": self._pool, "name": self.name}

    def build(self, shape: tuple[int, ...]) -> None:
        channels = shape[-1]
        start = keras.initializers.RandomNormal(stddev=_START_SPREAD)
        self.kernel = self.add_weight((*self._kernel_size, channels, self._filters), start)
        self.hidden_bias = self.add_weight((self._filters,), keras.initializers.Constant(_START_BIAS))
        self.visible_bias = self.add_weight((channels,), "zeros", trainable=False)
        self.centre = self.add_weight((channels,), "zeros", trainable=False)
        self.gain = self.add_weight((channels,), "ones", trainable=False)

    def call(self, inputs: Any) -> Any:
        drive = self._drive(self.standardized(inputs), self.kernel)
        _, height, width, filters = drive.shape
        chances = ops.softmax(self._choices(drive))
        return 1 - ops.reshape(chances[..., 0], (-1, height // self._pool[0], width // self._pool[1], filters))

    def standardized(self, inputs: Any) -> Any:
        return (inputs - self.centre) * self.gain

    def hidden(self, visible: Any, kernel: Any, seed: Any = None) -> tuple[Any, Any]:
        """Each hidden unit's chance of being on, and with a seed, one draw of them all."""
        drive = self._drive(visible, kernel)
        chances = ops.softmax(self._choices(drive))
        if seed is None:
            return self._unpooled(chances, drive.shape), None
        luck = tf.random.stateless_uniform(tf.shape(chances[..., :1]), seed)
        is_past = ops.cast(ops.cumsum(chances, axis=-1) > luck, "float32")
        drawn = is_past - ops.pad(is_past[..., :-1], ((0, 0), (0, 0), (1, 0)))
        return self._unpooled(chances, drive.shape), self._unpooled(drawn, drive.shape)

    def visible_mean(self, hidden: Any, kernel: Any) -> Any:
        return ops.conv_transpose(hidden, kernel, padding="same") + self.visible_bias

    def reconstruction_error(self, visible: Any, kernel: Any) -> Any:
        """Through drawn hidden units, always with the same luck. Their chances would pass on more than they can."""
        return ops.mean(ops.square(visible - self.visible_mean(self.hidden(visible, kernel, (0, 0))[1], kernel)))

    def negative_energy(self, visible: Any, hidden: Any) -> Any:
        """Per hidden position, so that one learning rate suits every size."""
        coupling = ops.sum(hidden * self._drive(visible, self.kernel), axis=-1)
        return ops.mean(coupling - ops.sum(ops.square(visible - self.visible_bias), axis=-1) / 2)

    def _drive(self, visible: Any, kernel: Any) -> Any:
        return ops.conv(visible, kernel, padding="same") + self.hidden_bias

    def _choices(self, drive: Any) -> Any:
        """(batch, blocks, 1 + units of a block): first the choice that none is on."""
        _, height, width, filters = drive.shape
        rows, columns = self._pool
        blocks = ops.reshape(drive, (-1, rows, width // columns, columns, filters))
        units = ops.reshape(
            ops.transpose(blocks, (0, 2, 4, 1, 3)), (-1, height * width * filters // (rows * columns), rows * columns)
        )
        return ops.pad(units, ((0, 0), (0, 0), (1, 0)))

    def _unpooled(self, choices: Any, shape: tuple[int, ...]) -> Any:
        _, height, width, filters = shape
        rows, columns = self._pool
        blocks = ops.reshape(choices[..., 1:], (-1, width // columns, filters, rows, columns))
        return ops.reshape(ops.transpose(blocks, (0, 3, 1, 4, 2)), (-1, height, width, filters))


def pretrain(
    network: keras.Model, rbm: Gcrbm, features: NDArray[Any], settings: Settings, rng: np.random.Generator
) -> dict[str, list[float]]:
    """On what the network's earlier layers make of `features`, and on one device however many the network has."""
    inputs = keras.Model(network.input, rbm.input).predict_on_batch(features)
    twin = Gcrbm(**rbm.get_config())
    twin.build(inputs.shape)
    twin.set_weights(rbm.get_weights())
    errors = learn_without_labels(twin, inputs, settings, rng)
    rbm.set_weights(twin.get_weights())
    return errors


def learn_without_labels(
    rbm: Gcrbm, inputs: NDArray[Any], settings: Settings, rng: np.random.Generator
) -> dict[str, list[float]]:
    """Gives the reconstruction error through the swarm's rounds, and before and after each epoch."""
    rbm.centre.assign(inputs.mean(axis=(0, 1, 2)))
    spread = inputs.std(axis=(0, 1, 2))
    rbm.gain.assign(1 / np.maximum(spread, 0.1 * spread.max() + 1e-6))
    visible = np.asarray(rbm.standardized(inputs))
    judged = tf.constant(visible[rng.permutation(len(visible))[:_JUDGED_EXAMPLES]])
    error_with = tf.function(lambda kernel: rbm.reconstruction_error(judged, kernel))
    shape = tuple(rbm.kernel.shape)
    errors: dict[str, list[float]] = {"swarm": []}
    if settings.pso:
        start = rng.normal(0, _START_SPREAD, (settings.particles, math.prod(shape)))
        best, errors["swarm"] = swarm.search(
            lambda position: float(error_with(position.reshape(shape).astype(np.float32))),
            start,
            settings.pso_rounds,
            rng,
        )
        rbm.kernel.assign(best.reshape(shape))
    step = _contrastive_divergence(rbm, settings.rbm_learning_rate)
    errors["epochs"] = [float(error_with(rbm.kernel.value))]
    for _ in range(settings.rbm_epochs):
        for batch in rng.choice(len(visible), (max(10, len(visible) // _BATCH_SIZE), _BATCH_SIZE)):
            step(visible[batch], rng.integers(2**31, size=2))
        errors["epochs"].append(float(error_with(rbm.kernel.value)))
    if not math.isfinite(errors["epochs"][-1]):
        raise InputError("an RBM diverged; give --set a lower rbm_learning_rate")
    return {key: np.round(values, 5).tolist() for key, values in errors.items()}


def _contrastive_divergence(rbm: Gcrbm, learning_rate: float) -> Any:
    """One Gibbs step: lower the energy of the data, and raise that of its reconstruction."""
    weights = [rbm.kernel, rbm.hidden_bias, rbm.visible_bias]
    speeds = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]

    def step(data: Any, seed: Any) -> None:
        data_hidden, drawn = rbm.hidden(data, rbm.kernel, seed)
        dream = rbm.visible_mean(drawn, rbm.kernel)
        dream_hidden, _ = rbm.hidden(dream, rbm.kernel)
        variables = [weight.value for weight in weights]
        with tf.GradientTape() as tape:
            tape.watch(variables)
            gain = rbm.negative_energy(data, data_hidden) - rbm.negative_energy(dream, dream_hidden)
            gain -= _WEIGHT_DECAY / 2 * ops.sum(ops.square(rbm.kernel))
        for weight, speed, slope in zip(weights, speeds, tape.gradient(gain, variables), strict=True):
            speed.assign(_MOMENTUM * speed + learning_rate * slope)
            weight.assign_add(speed)

    return tf.function(step)
