"""The boiler's network."""

import keras
import numpy as np
import pytest

from edge_app.apps.boiler.application import Boiler
from edge_app.core.inference import Int8Model
from firmware.errors import FirmwareError
from firmware.manifest import Q15_ONE
from quantize.convert import to_int8
from training.boiler.front_end import suited_settings
from training.boiler.network import SoftThreshold, build_network
from training.boiler.settings import Settings
from training.sound.clips import Clip


def boiler(frames, coefficients):
    sizes = {"rate_hz": 16_000, "top_hz": 7200, "frame_samples": 400, "step_samples": 160, "hop_frames": 20}
    return Boiler({**sizes, "frames": frames, "coefficients": coefficients, "lpc_order": 16})


SHORT = boiler(45, 8)
FEATURES = np.random.default_rng(0).normal(0, 24, (8, 45, SHORT.settings.width)).round().astype(np.float32)


def layers_of(network, kind):
    return [layer for layer in network.layers if isinstance(layer, kind)]


def assert_int8_agrees(network):
    model = Int8Model(to_int8(network, FEATURES), "int8")
    assert model.float_tensors() == []
    scores = np.array([model.scores_q15(features) for features in FEATURES]) / Q15_ONE
    np.testing.assert_allclose(scores, np.concatenate([network(each[None]) for each in FEATURES]), atol=0.06)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=0.03)


def test_the_published_network_and_its_baseline_are_reached_by_settings():
    paper = {"kernels": 128, "merged_frames": 1, "bypass": 0}
    network = build_network(Settings(**paper, shrinkage_units=2), boiler(200, 32), 5)
    wide = [layer.kernel_size for layer in layers_of(network, keras.layers.Conv2D) if layer.filters == 128]
    assert sorted(wide) == [(3, 3)] * 3 + [(5, 5)] * 6
    assert [(layer.filters, layer.kernel_size) for layer in layers_of(network, keras.layers.Conv1D)] == [
        (128, (5,))
    ] * 2
    assert sorted(layer.output.shape[1] for layer in layers_of(network, keras.layers.Bidirectional)) == [13, 25, 25, 25]
    assert (len(layers_of(network, SoftThreshold)), len(layers_of(network, keras.layers.Dropout))) == (6, 4)
    assert not layers_of(build_network(Settings(shrinkage_units=0), SHORT, 5), SoftThreshold)


def test_each_channel_is_shrunk_by_a_threshold_of_its_own_below_its_mean_magnitude():
    x = np.random.default_rng(0).normal(0, (0.1, 1, 10), (2, 9, 9, 3)).astype(np.float32)
    shrunk = np.array(SoftThreshold()(x))
    thresholds = np.abs(x - shrunk).max(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(shrunk, np.sign(x) * np.maximum(np.abs(x) - thresholds, 0), atol=1e-5)
    shares = thresholds / np.abs(x).mean(axis=(1, 2), keepdims=True)
    assert 0.01 < shares.min() < shares.max() < 0.99


@pytest.mark.parametrize("fusion", ["concatenate", "mean", "max"])
def test_every_fusion_converts_to_int8(fusion):
    keras.utils.set_random_seed(0)
    assert_int8_agrees(build_network(Settings(fusion=fusion, shrinkage_units=0), SHORT, 3, batch_size=1))


def test_a_dead_relu_does_not_load_and_no_weights_can_kill_a_shrinkage_unit():
    keras.utils.set_random_seed(0)
    dead = keras.layers.Dense(3, "relu", bias_initializer=keras.initializers.Constant(-1000))
    plain = keras.Sequential([keras.Input(FEATURES.shape[1:], 1), dead, keras.layers.Dense(3, "sigmoid")])
    with pytest.raises(FirmwareError, match="does not load"):
        Int8Model(to_int8(plain, FEATURES), "plain")

    network = build_network(Settings(), SHORT, 3, batch_size=1)
    for layer in network.layers:
        for weight in layer.weights if "shrinkage" in layer.name else ():
            if weight.name in ("bias", "beta"):
                weight.assign(np.full(weight.shape, -10.0))
    assert_int8_agrees(network)


def test_many_sensors_get_less_augmentation_unless_it_is_set():
    def adapted(groups, **settings):
        clips = [Clip(np.zeros(3 - label), label, str(group)) for group in range(groups) for label in (0, 1, 2)]
        return Settings(**settings).unless_set(**suited_settings(clips, normal=[1]))

    assert (adapted(3).colour_db, adapted(3).least_normal_share) == (3, 0.33)
    assert (adapted(60).colour_db, adapted(60, colour_db=5).colour_db) == (0.5, 5)
