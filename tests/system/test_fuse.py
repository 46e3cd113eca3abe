"""Fusing a network's layers before it is converted."""

import keras
import numpy as np
import pytest

from edge_app.core.inference import Int8Model
from edge_app.offline.selftest import score_features
from quantize.convert import to_int8
from quantize.fuse import fused
from training.devices import start_tensorflow
from training.lstm import Lstm

FEATURES = np.random.default_rng(0).normal(size=(40, 6, 5)).astype(np.float32)


@pytest.fixture(params=[(keras.layers.GRU, True), (Lstm, True), (Lstm, False)], ids=str)
def network(request):
    """Its directions have different ranges, as trained ones do."""
    start_tensorflow(0, 1)
    (cell, is_sequence) = request.param
    features = keras.Input(FEATURES.shape[1:], 1)
    layer = keras.layers.Bidirectional(cell(7, return_sequences=is_sequence, unroll=True))
    made = keras.Model(features, keras.layers.Dense(3, "softmax")(keras.layers.Flatten()(layer(features))))
    for gain, direction in ((3.0, layer.forward_layer), (1.0, layer.backward_layer)):
        rng = np.random.default_rng(int(gain))
        direction.set_weights([gain * (each + rng.normal(0, 0.1, each.shape)) for each in direction.get_weights()])
    return made


def test_the_fused_network_gives_the_same_scores_in_float_and_in_int8(network):
    wanted = np.concatenate([network(each[None]) for each in FEATURES])
    export = fused(network)
    assert not any(isinstance(layer, keras.layers.Bidirectional) for layer in export.layers)
    np.testing.assert_allclose(np.concatenate([export(each[None]) for each in FEATURES[:5]]), wanted[:5], atol=1e-5)
    model = Int8Model(to_int8(export, FEATURES), "fused")
    assert model.float_tensors() == []
    assert np.abs(score_features(model, FEATURES) / 2**15 - wanted).mean() < 0.01
