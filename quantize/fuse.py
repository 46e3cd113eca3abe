"""The same network in far fewer operations, for export with a batch of one.

As Keras unrolls it, a bidirectional layer takes some forty tiny operations a step, and many fall outside XNNPACK. Here
every step's input is projected at once, and both directions advance together.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from scipy.linalg import block_diag

from training.lstm import FIRST_CELL_STATE, Lstm

_USUAL = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "use_bias": True,
    "reset_after": True,
    "go_backwards": False,
    "return_state": False,
}

Weights = NDArray[np.float32]


def fused(network: keras.Model) -> keras.Model:
    def call(layer: keras.Layer, *inputs: Any, **options: Any) -> Any:
        if _is_fusable(layer):
            return _TwoWay(layer)(*inputs)
        return layer(*inputs, **options)

    if isinstance(network, keras.Sequential):  # Keras cannot clone one this way
        return network
    return keras.models.clone_model(network, clone_function=lambda layer: layer, call_function=call)


def _is_fusable(layer: keras.Layer) -> bool:
    if not (isinstance(layer, keras.layers.Bidirectional) and isinstance(layer.forward_layer, keras.layers.GRU | Lstm)):
        return False
    config = layer.forward_layer.get_config()
    return layer.merge_mode == "concat" and all(config.get(key, usual) == usual for key, usual in _USUAL.items())


class _TwoWay(keras.Layer):
    """A bidirectional GRU or LSTM whose two directions advance together.

    A state is one row, with the forward units first. Gates lie side by side, each as wide as a state.
    """

    def __init__(self, layer: keras.layers.Bidirectional) -> None:
        super().__init__()
        self._is_gru = isinstance(layer.forward_layer, keras.layers.GRU)
        self._gates = 3 if self._is_gru else 4
        self._units = layer.forward_layer.units
        self._is_sequence = layer.return_sequences
        directions = (each.get_weights() for each in (layer.forward_layer, layer.backward_layer))
        kernels, recurrent, biases = zip(*directions, strict=True)
        self._kernel = self._by_gate(np.hstack(kernels))
        self._recurrent = self._by_gate(block_diag(*recurrent))
        self._biases = self._by_gate(np.atleast_2d(np.hstack(biases)))  # a GRU has a second, for its state

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[: 2 if self._is_sequence else 1], 2 * self._units)

    def call(self, sequence: Any) -> Any:
        steps = sequence.shape[1]
        projected = self._backward_reversed(tf.reshape(sequence, (steps, -1)) @ self._kernel + self._biases[0])
        states = self._gru(projected) if self._is_gru else self._lstm(projected)
        return self._backward_reversed(tf.concat(states, axis=0))[None] if self._is_sequence else states[-1]

    def _backward_reversed(self, rows: Any) -> Any:
        """The rows with their backward half in reverse order.

        All is reversed before the half is taken: the converter may give a reversed half another int8 scale, which the
        runtime would not apply.
        """
        rows = tf.reshape(rows, (rows.shape[0], -1, 2 * self._units))
        halves = rows[..., : self._units], tf.reverse(rows, [0])[..., self._units :]
        return tf.reshape(tf.concat(halves, axis=2), (rows.shape[0], -1))

    def _gru(self, projected: Any) -> list[Any]:
        width = 2 * self._units
        states: list[Any] = []
        for step in range(projected.shape[0]):
            gates_from_input = _part(projected, step, 0, 2 * width)
            new_from_input = _part(projected, step, 2 * width, width)
            gates_from_state, new_from_state = np.split(self._biases[1:], [2 * width], axis=1)
            if states:
                gates_from_state = states[-1] @ self._recurrent[:, : 2 * width] + gates_from_state[0]
                new_from_state = states[-1] @ self._recurrent[:, 2 * width :] + new_from_state[0]
            keep, reset = tf.split(tf.sigmoid(gates_from_input + gates_from_state), 2, axis=1)
            new = tf.tanh(new_from_input + reset * new_from_state)
            states.append(new + keep * (states[-1] - new) if states else new - keep * new)
        return states

    def _lstm(self, projected: Any) -> list[Any]:
        states: list[Any] = []
        cell = np.full((1, 2 * self._units), FIRST_CELL_STATE, np.float32)
        for step in range(projected.shape[0]):
            gates = _part(projected, step, 0, projected.shape[1])
            if states:
                gates = gates + states[-1] @ self._recurrent
            input_gate, forget_gate, new, output_gate = tf.split(gates, 4, axis=1)
            cell = tf.sigmoid(forget_gate) * cell + tf.sigmoid(input_gate) * tf.tanh(new)
            states.append(tf.sigmoid(output_gate) * tf.tanh(cell))
        return states

    def _by_gate(self, by_direction: Weights) -> Weights:
        outer = by_direction.shape[:-1]
        return by_direction.reshape(*outer, 2, self._gates, -1).swapaxes(-2, -3).reshape(*outer, -1)


def _part(rows: Any, row: int, start: int, width: int) -> Any:
    return tf.slice(rows, (row, start), (1, width))
