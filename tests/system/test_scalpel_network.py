"""The scalpel's network."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest

from edge_app.apps.scalpel.application import Scalpel
from edge_app.core.inference import Int8Model
from quantize.convert import to_int8
from training.devices import start_tensorflow
from training.fitting import classification_objective, fit
from training.scalpel.network import StepEwma, build_network
from training.scalpel.settings import Settings
from training.schedule import Schedule
from training.weights import HEAD, start_from

APPLICATION = Scalpel({"rate_hz": 8000, "frame_samples": 64, "hops_per_frame": 4, "steps": 10, "top_hz": 3000})
FEATURES = APPLICATION.features(np.random.default_rng(0).normal(size=(2, 640)).astype(np.float32))
SMALL = {"layers": 1, "units": 8}


def test_the_default_is_the_whole_published_network():
    network = build_network(Settings(), APPLICATION, 3)
    recurrent = [layer for layer in network.layers if isinstance(layer, keras.layers.Bidirectional)]
    assert [(type(layer.forward_layer), layer.output.shape[-1]) for layer in recurrent] == [(keras.layers.GRU, 128)] * 3
    assert network.get_layer("attention").weights[0].shape == (128, 4, 32)
    np.testing.assert_allclose(np.sum(network(FEATURES), axis=1), 1, rtol=1e-5)


def test_the_answer_is_the_last_value_of_an_ewma_started_at_the_first_step():
    smoothed = FEATURES[:, 0]
    for step in range(1, 10):
        smoothed = 0.8 * FEATURES[:, step] + 0.2 * smoothed
    np.testing.assert_allclose(StepEwma(0.8)(FEATURES), smoothed, atol=1e-6)


def test_training_pays_for_the_entropy_of_attention():
    network = build_network(Settings(**SMALL), APPLICATION, 3)
    attention = network.get_layer("attention")
    attention.set_weights([0 * weights for weights in attention.get_weights()])  # rows become uniform
    network(FEATURES, training=True)
    assert float(sum(network.losses)) == pytest.approx(0.08 * np.log(10), rel=1e-4)


@pytest.mark.parametrize(
    "variant", [{"cell": "lstm"}, {"cell": "rnn", "bidirectional": False}, {"heads": 0, "step_alpha": 1}]
)
def test_the_compared_variants_convert_to_int8(variant):
    model = Int8Model(to_int8(build_network(Settings(**SMALL, **variant), APPLICATION, 3, 1), FEATURES), "variant")
    assert (model.float_tensors(), model.scores_q15(FEATURES[0]).shape) == ([], (3,))


def test_a_start_from_other_labels_keeps_all_but_the_head():
    old, new = (build_network(Settings(**SMALL), APPLICATION, 3) for _ in range(2))
    start_from(SimpleNamespace(info=SimpleNamespace(labels=["a", "b", "c"])), old, new, ["a", "b", "d"], HEAD)
    assert np.array_equal(old.get_weights()[0], new.get_weights()[0])
    assert not np.array_equal(old.get_layer(HEAD).kernel, new.get_layer(HEAD).kernel)


def test_a_start_from_a_run_without_no_machine_keeps_what_its_head_knew():
    old, new = (build_network(Settings(**SMALL), APPLICATION, labels) for labels in (2, 3))
    start_from(SimpleNamespace(info=SimpleNamespace(labels=["a", "b"])), old, new, ["a", "b", "no_machine"])
    assert np.array_equal(old.get_layer(HEAD).kernel, new.get_layer(HEAD).kernel[:, :2])


def test_fitting_is_seeded_stops_early_and_keeps_the_best_weights():
    def history():
        start_tensorflow(7, threads=1)
        rng = np.random.default_rng(7)
        network = keras.Sequential(
            [keras.Input((1,)), keras.layers.Dropout(0.1), keras.layers.Dense(2, activation="softmax")]
        )

        def draw(count):
            labels = rng.integers(2, size=count)
            return 2 * labels[:, None].astype(np.float32) - 1, labels

        features, labels = draw(32)
        opposite = features, 1 - labels  # so the more it learns, the worse it validates
        found, _ = fit(
            network,
            draw,
            classification_objective(network, opposite),
            Schedule(epochs=20, epoch_size=64, batch_size=16, patience=2, learning_rate=0.1),
        )
        assert network.evaluate(*opposite, verbose=0)[0] == pytest.approx(found["val_loss"][0], abs=1e-4)
        return found

    first = history()
    assert len(first["loss"]) == 3
    assert history() == first
