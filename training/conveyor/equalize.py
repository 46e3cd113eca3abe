"""Brings the ImageNet backbone's channels into one range, without changing what the network computes.

int8 has one scale for a whole tensor. With its batch norms folded, the backbone's channels drift apart in
training, by factors of thousands, and all but the largest would be rounded away.
"""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from training.conveyor.mobilenet import FoldedConv, Shortcut

_RANGE = 8.0  # about that of the normalized features which the backbone's are joined to
_LEAST_OF_MEDIAN = 2.0  # the usual channel keeps this much room for images unlike those that it was measured on
# A channel that ReLU keeps silent has a small peak and large weights. Scaled up, they would crash XNNPACK.
_MAX_WEIGHT = 100.0
_NECK_OF = {"1.1": "neck8", "2.5.pw_proj": "neck16", "3.5.pw_proj": "neck32"}


def equalize(network: keras.Model, pixels: NDArray[Any]) -> None:
    chain = [layer for layer in network.layers if isinstance(layer, FoldedConv)]
    if not chain:
        return
    shortcuts = {id(layer.input[1]): layer for layer in network.layers if isinstance(layer, Shortcut)}
    passed_on = [shortcuts.get(id(layer.output), layer).output for layer in chain]
    magnitudes = [
        ops.maximum(ops.abs(layer.output), ops.abs(total)) for layer, total in zip(chain, passed_on, strict=True)
    ]
    probe = keras.Model(network.input, [ops.max(magnitude, axis=(1, 2)) for magnitude in magnitudes])
    factor_of = {}

    for index, (layer, peaks) in enumerate(zip(chain, probe.predict(pixels, batch_size=1, verbose=0), strict=True)):
        factor = _factor(layer, peaks.max(axis=0))
        factor_of[id(passed_on[index])] = factor
        layer.gain.assign(layer.gain * factor.reshape(layer.gain.shape))
        layer.bias.assign(layer.bias * factor)
        shortcut = shortcuts.get(id(layer.output))
        if shortcut:
            shortcut.ratio = factor / factor_of[id(shortcut.input[0])]
        neck = [f"{_NECK_OF.get(layer.source)}_{half}" for half in ("around", "through")]
        for reader in [*chain[index + 1 : index + 2], *(each for each in network.layers if each.name in neck)]:
            kernel = np.array(reader.kernel)
            kernel[:, :, -len(factor) :] /= factor[:, None]  # a neck has the backbone's channels last
            reader.kernel.assign(kernel)


def _factor(layer: FoldedConv, peaks: NDArray[np.float32]) -> NDArray[np.float32]:
    least = _LEAST_OF_MEDIAN * np.median(peaks[peaks > 0]) if peaks.any() else _RANGE
    weights = np.abs(np.array(layer.kernel * layer.gain)).reshape(-1, len(peaks)).max(axis=0)
    largest = np.maximum(weights, np.abs(np.array(layer.bias)))
    return (_RANGE / np.maximum(np.maximum(peaks, least), largest * _RANGE / _MAX_WEIGHT)).astype(np.float32)
