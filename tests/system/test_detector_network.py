"""The detector's network and loss, in TensorFlow."""

import numpy as np
import pytest

from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import centred
from hw.errors import InputError
from tests.support.perfect_detector import DETECTOR, SETTINGS, perfect_scores, truth_of
from training.conveyor import mobilenet
from training.conveyor.equalize import equalize
from training.conveyor.loss import DetectionLoss, complete_iou
from training.conveyor.network import SimAm, build_network
from training.conveyor.settings import Settings
from training.conveyor.targets import targets


def test_the_loss_wants_the_box_the_class_and_silence_elsewhere():
    truth = truth_of([40, 30, 64, 50], [1])
    wanted = targets(DETECTOR, truth)[None]
    right = perfect_scores(truth, 2)[None]
    loss = DetectionLoss(DETECTOR)
    assert float(loss(wanted, right)) < 0.01
    for column, value in ((0, 0.9), (2, 0.2), (4, 0.5), (5, 0.9)):
        wrong = right.copy()
        wrong[..., column] = value
        assert float(loss(wanted, wrong)) > 0.5
    assert float(loss(targets(DETECTOR, truth_of([]))[None], right)) > 1


def test_an_ambiguous_box_is_taught_neither_way():
    box = [40, 30, 64, 50]
    wanted = targets(DETECTOR, truth_of(box, crowd=np.array([True])))[None]
    for confidence in (0, 0.999):
        assert float(DetectionLoss(DETECTOR)(wanted, perfect_scores(truth_of(box), 1, confidence)[None])) < 0.01


def test_ciou_by_hand():
    plain, complete = complete_iou(*np.array([[2, 1], [4, 2], [3, 2], [2, 4]], np.float32))
    shape = 4 / np.pi**2 * (np.arctan(2) - np.arctan(0.5)) ** 2
    assert float(plain) == pytest.approx(1 / 3)
    assert float(complete) == pytest.approx(1 / 3 - 2 / 32 - shape**2 / (2 / 3 + shape))


def test_simam_is_the_published_formula():
    x = np.random.default_rng(0).normal(0, 3, (2, 6, 5, 4)).astype(np.float32)
    energy = (x - x.mean((1, 2), keepdims=True)) ** 2 / (4 * x.var((1, 2), keepdims=True)) + 0.5
    np.testing.assert_allclose(SimAm()(x), x / (1 + np.exp(-energy)), rtol=0.01)


def test_folding_keeps_what_the_published_stem_computes():
    import keras

    rng = np.random.default_rng(0)
    pixels = keras.Input((6, 6, 3))
    network = keras.Model(pixels, mobilenet.FoldedConv("conv_stem", 2, 3, 2, relu=False)(pixels))
    tensors = {f"bn1.{name}": rng.uniform(0.5, 2, 2) for name in ("weight", "bias", "running_mean", "running_var")}
    tensors["conv_stem.weight"] = rng.normal(size=(2, 3, 3, 3))
    mobilenet.load_imagenet(network, tensors)
    image = rng.integers(256, size=(6, 6, 3), dtype=np.uint8)
    standard = (image[1:4, 1:4, ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    summed = np.einsum("yxc,ocyx->o", standard, tensors["conv_stem.weight"]) - tensors["bn1.running_mean"]
    wanted = summed / np.sqrt(tensors["bn1.running_var"] + 1e-5) * tensors["bn1.weight"] + tensors["bn1.bias"]
    np.testing.assert_allclose(network(centred(image)[None].astype(np.float32))[0, 1, 1], wanted, rtol=1e-4)


def test_without_the_hub_the_message_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="--set backbone=csp"):
        mobilenet.download_weights()


@pytest.mark.parametrize(("backbone", "stride", "classes"), [("mobilenetv4", 16, 1), ("csp", 32, 4)])
def test_the_network_answers_once_for_each_cell_and_anchor(backbone, stride, classes):
    plan = SETTINGS.model_copy(update={"stride": stride})
    network = build_network(Settings(backbone=backbone, width=16), plan, classes)
    assert network.output.shape[1:] == (len(Detector(plan).anchors_px), 5 + classes * (classes > 1))


@pytest.mark.parametrize("stride", [8, 16])
def test_equalizing_evens_out_the_channels_and_changes_no_answer(stride):
    import keras

    rng = np.random.default_rng(0)
    network = build_network(Settings(width=16), SETTINGS.model_copy(update={"stride": stride}), 1)
    for layer in (layer for layer in network.layers if isinstance(layer, mobilenet.FoldedConv)):
        layer.kernel.assign(
            rng.normal(size=layer.kernel.shape) / np.sqrt(np.prod(layer.kernel.shape) / layer.bias.shape[0])
        )
        layer.gain.assign(2 ** rng.uniform(-2, 1, layer.gain.shape))
        layer.bias.assign(rng.uniform(0, 1, layer.bias.shape))
    silent = network.get_layer("imagenet_2_1_dw_mid")
    silent.kernel.assign(np.where(np.arange(192)[:, None] == 0, -1e6, silent.kernel))
    shown = [network.get_layer(name).output for name in ("imagenet_2_0_pw_exp", f"neck{stride}_join")]
    probe = keras.Model(network.input, shown)
    pixels = rng.uniform(-128, 127, (2, 96, 128, 3)).astype(np.float32)
    _, before = probe(pixels)
    equalize(network, pixels)
    inner, after = probe(pixels)
    np.testing.assert_allclose(after, before, atol=1e-3 * np.abs(before).max())
    assert np.abs(silent.kernel * silent.gain).max() < 101
    peaks = np.max(inner, axis=(0, 1, 2))
    assert (np.median(peaks[peaks > 0]), peaks.max()) == pytest.approx((4, 8), rel=1e-3)
