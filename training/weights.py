"""Loads a run's weights into a network, and names the layers that every network must have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from firmware.manifest import NO_MACHINE
from hw.errors import InputError
from training.run import Run

HEAD = "head"  # the name, or the start of the name, of a layer with an output for each label
EMBEDDING = "embedding"  # the name of the last hidden layer

Network = Any  # a keras.Model; importing Keras takes seconds


def load_weights(network: Network, path: Path) -> Network:
    try:
        network.load_weights(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: damaged; copy the run or train again") from error
    return network


def start_from(init: Run, source: Network, target: Network, labels: Sequence[str], head: str = HEAD) -> None:
    """Copy each layer that has the same name and shapes. Those that begin with `head` belong to the labels."""
    keeps_head = init.info.labels == list(labels)
    if [*init.info.labels, NO_MACHINE] == list(labels):  # a run of format 1
        _widen_heads(source, target, head)
    layers = {layer.name: layer for layer in source.layers if keeps_head or not layer.name.startswith(head)}
    shared = [
        layer
        for layer in target.layers
        if layer.weights and layer.name in layers and _shapes(layer) == _shapes(layers[layer.name])
    ]
    if not shared:
        raise InputError(f"{init.folder}: its network has no layer in common with this one; use its --set values")
    for layer in shared:
        layer.set_weights(layers[layer.name].get_weights())


def _widen_heads(source: Network, target: Network, head: str) -> None:
    """Copy the heads into a target with one more output, which keeps its own weights."""
    narrow = {layer.name: layer.get_weights() for layer in source.layers if layer.name.startswith(head)}
    for layer in target.layers:
        if layer.name in narrow and _shapes(layer)[0][:-1] == narrow[layer.name][0].shape[:-1]:
            weights = layer.get_weights()
            for wide, known in zip(weights, narrow[layer.name], strict=True):
                wide[..., :-1] = known
            layer.set_weights(weights)


def _shapes(layer: Any) -> list[tuple[int, ...]]:
    return [weight.shape for weight in layer.weights]
