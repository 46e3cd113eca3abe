"""A convolutional restricted Boltzmann machine with Gaussian visible units and probabilistic max-pooling."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

START_SPREAD = 0.1
_START_BIAS = -1.0  # a block then starts out off about as often as on


class Gcrbm(keras.layers.Layer):
    """At most one hidden unit in a pooling block is on. As a layer it gives each block's probability of that.

    Visible units have a variance of one, so the input is standardized first.
    """

    def __init__(self, filters: int, kernel: tuple[int, int], pool: tuple[int, int], name: str) -> None:
        super().__init__(name=name)
        self._filters = filters
        self._kernel_size = kernel
        self._pool = pool

    def get_config(self) -> dict[str, Any]:
        return {"filters": self._filters, "kernel": self._kernel_size, "pool": self._pool, "name": self.name}

    def build(self, shape: tuple[int, ...]) -> None:
        channels = shape[-1]
        start = keras.initializers.RandomNormal(stddev=START_SPREAD)
        self.kernel = self.add_weight((*self._kernel_size, channels, self._filters), start)
        self.hidden_bias = self.add_weight((self._filters,), keras.initializers.Constant(_START_BIAS))
        self.visible_bias = self.add_weight((channels,), "zeros", trainable=False)
        self.centre = self.add_weight((channels,), "zeros", trainable=False)
        self.gain = self.add_weight((channels,), "ones", trainable=False)

    def call(self, inputs: Any) -> Any:
        activation = self._activation(self.standardized(inputs), self.kernel)
        _, height, width, filters = activation.shape
        probabilities = ops.softmax(self._choices(activation))
        return 1 - ops.reshape(probabilities[..., 0], (-1, height // self._pool[0], width // self._pool[1], filters))

    def standardized(self, inputs: Any) -> Any:
        return (inputs - self.centre) * self.gain

    def hidden(self, visible: Any, kernel: Any, seed: Any = None) -> tuple[Any, Any]:
        """Each hidden unit's probability of being on, and with a seed, one sample of them all."""
        activation = self._activation(visible, kernel)
        probabilities = ops.softmax(self._choices(activation))
        if seed is None:
            return self._unpooled(probabilities, activation.shape), None
        uniform = tf.random.stateless_uniform(tf.shape(probabilities[..., :1]), seed)
        is_past = ops.cast(ops.cumsum(probabilities, axis=-1) > uniform, "float32")
        drawn = is_past - ops.pad(is_past[..., :-1], ((0, 0), (0, 0), (1, 0)))
        return self._unpooled(probabilities, activation.shape), self._unpooled(drawn, activation.shape)

    def visible_mean(self, hidden: Any, kernel: Any) -> Any:
        return ops.conv_transpose(hidden, kernel, padding="same") + self.visible_bias

    def reconstruction_error(self, visible: Any, kernel: Any) -> Any:
        """The error through sampled hidden units, with a fixed seed. Probabilities would carry more than they can."""
        return ops.mean(ops.square(visible - self.visible_mean(self.hidden(visible, kernel, (0, 0))[1], kernel)))

    def negative_energy(self, visible: Any, hidden: Any) -> Any:
        """The mean over the hidden positions, so that one learning rate suits every size."""
        coupling = ops.sum(hidden * self._activation(visible, self.kernel), axis=-1)
        return ops.mean(coupling - ops.sum(ops.square(visible - self.visible_bias), axis=-1) / 2)

    def _activation(self, visible: Any, kernel: Any) -> Any:
        return ops.conv(visible, kernel, padding="same") + self.hidden_bias

    def _choices(self, activation: Any) -> Any:
        """(batch, blocks, 1 + units of a block): first the choice that none is on."""
        _, height, width, filters = activation.shape
        rows, columns = self._pool
        blocks = ops.reshape(activation, (-1, rows, width // columns, columns, filters))
        units = ops.reshape(
            ops.transpose(blocks, (0, 2, 4, 1, 3)), (-1, height * width * filters // (rows * columns), rows * columns)
        )
        return ops.pad(units, ((0, 0), (0, 0), (1, 0)))

    def _unpooled(self, choices: Any, shape: tuple[int, ...]) -> Any:
        _, height, width, filters = shape
        rows, columns = self._pool
        blocks = ops.reshape(choices[..., 1:], (-1, width // columns, filters, rows, columns))
        return ops.reshape(ops.transpose(blocks, (0, 3, 1, 4, 2)), (-1, height, width, filters))
