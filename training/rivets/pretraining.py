"""Trains an RBM without labels: a particle swarm finds its first filters, and contrastive divergence refines them."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import NDArray

from hw.errors import InputError
from training.rivets import swarm
from training.rivets.rbm import START_SPREAD, Gcrbm
from training.rivets.settings import Settings

_BATCH_SIZE = 32
_MOMENTUM = 0.5
_WEIGHT_DECAY = 0.01
_SCORED_EXAMPLES = 64


def pretrain(
    network: keras.Model, rbm: Gcrbm, features: NDArray[Any], settings: Settings, rng: np.random.Generator
) -> dict[str, list[float]]:
    """Train an RBM on the output of the layers before it, on one device however many the network has."""
    inputs = keras.Model(network.input, rbm.input).predict_on_batch(features)
    local_copy = Gcrbm(**rbm.get_config())
    local_copy.build(inputs.shape)
    local_copy.set_weights(rbm.get_weights())
    errors = learn_without_labels(local_copy, inputs, settings, rng)
    rbm.set_weights(local_copy.get_weights())
    return errors


def learn_without_labels(
    rbm: Gcrbm, inputs: NDArray[Any], settings: Settings, rng: np.random.Generator
) -> dict[str, list[float]]:
    """Gives the reconstruction error through the swarm's rounds, and before and after each epoch."""
    rbm.centre.assign(inputs.mean(axis=(0, 1, 2)))
    spread = inputs.std(axis=(0, 1, 2))
    rbm.gain.assign(1 / np.maximum(spread, 0.1 * spread.max() + 1e-6))
    visible = np.asarray(rbm.standardized(inputs))
    scored = tf.constant(visible[rng.permutation(len(visible))[:_SCORED_EXAMPLES]])
    error_with = tf.function(lambda kernel: rbm.reconstruction_error(scored, kernel))
    shape = tuple(rbm.kernel.shape)
    errors: dict[str, list[float]] = {"swarm": []}
    if settings.pso:
        start = rng.normal(0, START_SPREAD, (settings.particles, math.prod(shape)))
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
    velocities = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]

    def step(data: Any, seed: Any) -> None:
        data_hidden, drawn = rbm.hidden(data, rbm.kernel, seed)
        reconstruction = rbm.visible_mean(drawn, rbm.kernel)
        reconstruction_hidden, _ = rbm.hidden(reconstruction, rbm.kernel)
        variables = [weight.value for weight in weights]
        with tf.GradientTape() as tape:
            tape.watch(variables)
            gain = rbm.negative_energy(data, data_hidden)
            gain -= rbm.negative_energy(reconstruction, reconstruction_hidden)
            gain -= _WEIGHT_DECAY / 2 * ops.sum(ops.square(rbm.kernel))
        for weight, velocity, gradient in zip(weights, velocities, tape.gradient(gain, variables), strict=True):
            velocity.assign(_MOMENTUM * velocity + learning_rate * gradient)
            weight.assign_add(velocity)

    return tf.function(step)
