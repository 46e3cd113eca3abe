"""The RBMs, the swarm and the network's variants."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from edge_app.core.inference import Int8Model
from quantize.convert import to_int8
from training.devices import start_tensorflow
from training.rivets import swarm
from training.rivets.network import build_network
from training.rivets.pretraining import learn_without_labels
from training.rivets.rbm import Gcrbm
from training.rivets.settings import Settings


@pytest.fixture
def images():
    noise = np.random.default_rng(0).standard_normal((256, 8, 6, 1))
    return (5 + 10 * gaussian_filter(noise, (0, 2, 2, 0))).astype(np.float32)


@pytest.fixture
def rbm(images):
    start_tensorflow(0, 1)
    made = Gcrbm(4, (3, 3), (2, 2), "rbm")
    made.build(images.shape)
    return made


def test_pooling_is_the_chance_that_one_unit_of_a_block_is_on(rbm, images):
    visible = images[:3] - 5
    padded = np.lib.stride_tricks.sliding_window_view(np.pad(visible, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2))
    odds = np.exp(np.einsum("nhwcij,ijcf->nhwf", padded, rbm.kernel.numpy()) + rbm.hidden_bias.numpy())
    totals = odds.reshape(3, 4, 2, 3, 2, 4).sum(axis=(2, 4))
    np.testing.assert_allclose(rbm(visible), totals / (1 + totals), atol=1e-5)
    chances, drawn = rbm.hidden(np.repeat(visible[:1], 4000, axis=0), rbm.kernel, (1, 2))
    np.testing.assert_allclose(chances[0], (odds / (1 + totals.repeat(2, 1).repeat(2, 2)))[0], atol=1e-5)
    np.testing.assert_allclose(np.mean(drawn, axis=0), chances[0], atol=0.04)
    assert set(np.unique(np.reshape(drawn, (-1, 4, 2, 3, 2, 4)).sum(axis=(2, 4)))) == {0, 1}


def test_contrastive_divergence_lowers_the_reconstruction_error(rbm, images):
    errors = learn_without_labels(rbm, images, Settings(pso=False, rbm_epochs=30), np.random.default_rng(0))
    assert errors["swarm"] == []
    assert errors["epochs"][-1] < 0.5 * errors["epochs"][0]


def test_the_swarm_improves_on_its_start_and_training_goes_on_from_there(rbm, images):
    errors = learn_without_labels(rbm, images, Settings(pso_rounds=15, rbm_epochs=10), np.random.default_rng(0))
    assert errors["swarm"][-1] < 0.8 * errors["swarm"][0]
    assert errors["epochs"][-1] < errors["epochs"][0] == errors["swarm"][-1]


def test_the_swarm_finds_a_minimum_away_from_its_start():
    rng = np.random.default_rng(0)
    best, errors = swarm.search(lambda at: np.square(at - 3).sum(), rng.standard_normal((15, 5)), 120, rng)
    np.testing.assert_allclose(best, 3, atol=0.02)
    assert errors == sorted(errors, reverse=True)
    assert [swarm.inertia(progress) for progress in (0, 0.5, 1)] == pytest.approx([0.9, 0.775, 0.4])


@pytest.mark.parametrize("variant", [{"lstm": "forward"}, {"lstm": "none"}, {"gcdbn": False}], ids=str)
def test_each_variant_converts_to_int8_alone(variant):
    start_tensorflow(0, 1)
    network = build_network(Settings(**variant), 16, batch_size=1)
    features = np.random.default_rng(0).normal(0, 12, (8, 32, 14)).astype(np.float32)
    model = Int8Model(to_int8(network, features), "variant")
    assert model.float_tensors() == []
    np.testing.assert_allclose(model.scores_q15(features[0]) / 2**15, network(features[:1])[0], atol=0.03)
