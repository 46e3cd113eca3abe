"""The detector's arithmetic: pictures, boxes, targets, loss and AP."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.apps.vision.boxes import Detections, iou
from edge_app.apps.vision.detector import Detector
from edge_app.apps.vision.picture import Brightness, centred, enhance, fit_into, fitted_size
from firmware.manifest import Q15_ONE
from hw.errors import InputError
from quantize import gate
from quantize.box_validator import fit_box_rule
from tests.support.coco import coco_ap50
from tests.support.perfect_detector import DETECTOR, SETTINGS, perfect_scores, truth_of
from training.conveyor import front_end, mobilenet
from training.conveyor.equalize import equalize
from training.conveyor.loss import DetectionLoss, complete_iou, targets
from training.conveyor.network import SimAm, build_network
from training.conveyor.settings import Settings
from training.images.annotation import LabelledBox
from training.images.augment import Augmentation, Mosaic
from training.images.catalogue import Entry
from training.images.samples import Sample
from training.images.scoring import match, mean_ap50, to_q15

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([(640, 480), (97, 1000), (3000, 900), (64, 48)]))
def test_decoding_undoes_the_targets_for_a_frame_of_any_shape(seed, frame_px):
    rng, fitted = np.random.default_rng(seed), np.array(fitted_size(frame_px, SETTINGS.input_px))
    corner = rng.random(2) * (fitted - 6)
    box, kind = np.r_[corner, corner + 6 + rng.random(2) * (fitted - 6 - corner)], rng.integers(3)
    found = DETECTOR.decode(to_q15(perfect_scores(truth_of(box, [kind]), 3)), frame_px, Q15_ONE // 2)
    assert found.classes.tolist() == [kind]
    assert iou(found.boxes, (box * np.tile(frame_px / fitted, 2))[None])[0, 0] > 0.97


def test_neighbours_are_kept_and_an_object_in_doubt_is_one_object_on_the_device():
    scores = perfect_scores(truth_of([[10, 10, 34, 30], [30, 12, 54, 32]]), 2)
    scores[:, 5:] = 0.6, 0.4
    assert sorted(DETECTOR.decode(to_q15(scores), (128, 96), 3000).classes) == [0, 0, 1, 1]
    assert DETECTOR.decode(to_q15(scores), (128, 96), 3000, one_class_each=True).classes.tolist() == [0, 0]


def test_the_loss_wants_the_box_the_class_and_silence_elsewhere():
    truth = truth_of([40, 30, 64, 50], [1])
    wanted, right = targets(DETECTOR, truth)[None], perfect_scores(truth, 2)[None]
    loss = DetectionLoss(DETECTOR)
    assert float(loss(wanted, right)) < 0.01
    for column, value in ((0, 0.9), (2, 0.2), (4, 0.5), (5, 0.9)):
        wrong = right.copy()
        wrong[..., column] = value
        assert float(loss(wanted, wrong)) > 0.5
    assert float(loss(targets(DETECTOR, truth_of([]))[None], right)) > 1


def test_a_box_in_doubt_is_taught_neither_way():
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


@given(seeds)
def test_ap_agrees_with_pycocotools(seed):
    rng, results = np.random.default_rng(seed), []
    for image in range(5):
        corners = rng.uniform(0, 60, (rng.integers(image == 0, 7), 2))
        boxes = np.hstack((corners, corners + rng.uniform(15, 40, corners.shape)))
        truth = truth_of(boxes, rng.integers(3, size=len(boxes)), (rng.random(len(boxes)) < 0.2) & (image > 0))
        near = rng.integers(len(boxes) or 1, size=2 * len(boxes))
        guesses = np.vstack((boxes[near] + rng.uniform(-7, 7, (len(near), 4)), [[0, 0, 30, 30]])).astype(np.float32)
        scores_q15 = np.sort(rng.integers(1, 9, len(guesses)))[::-1]  # with ties, as int8 gives
        results.append((Detections(guesses, scores_q15, np.append(truth.classes[near], 0)), truth))
    assert mean_ap50([match(*result) for result in results]) == pytest.approx(coco_ap50(results, 3), abs=1e-9)


@given(seeds)
def test_augmented_boxes_stay_on_their_objects(seed):
    image = np.zeros((60, 90, 3), np.uint8)
    image[8:28, 15:50] = 255
    settings = Augmentation(flips="turns", colour=0)
    canvas, truth = Mosaic(
        [Sample(image, truth_of([15, 8, 50, 28]))], (96, 64), settings, np.random.default_rng(seed)
    ).draw()
    for left, top, right, bottom in np.rint(truth.boxes).astype(int):
        assert (canvas[top + 1 : bottom - 1, left + 1 : right - 1] > 200).all()


@pytest.mark.parametrize(("black", "white"), [(2, 70), (90, 170), (180, 250)])
def test_dark_hazy_and_glaring_pictures_come_out_alike(black, white):
    scene = np.kron(np.random.default_rng(0).random((12, 16, 1)), np.ones((8, 8, 3)))
    clear, poor = (np.rint(low + (high - low) * scene).astype(np.uint8) for low, high in ((0, 255), (black, white)))
    assert np.abs(enhance(poor, Brightness(poor)).astype(int) - enhance(clear, Brightness(clear))).mean() < 4
    assert not Brightness(poor).is_blank


@given(st.integers(1, 900), st.integers(1, 900), st.integers(0, 255))
def test_a_flat_frame_of_any_shape_is_blank_and_fits(width, height, level):
    fitted = fit_into(np.full((height, width, 3), level, np.uint8), SETTINGS.input_px)
    assert Brightness(fitted).is_blank
    assert DETECTOR.canvas(fitted).shape == (96, 128, 3)
    assert int(centred(fitted)[0, 0, 0]) == level - 128


@pytest.mark.parametrize(
    ("frame_px", "box_px", "input_px", "stride"),
    [((792, 592), 150, (192, 160), 16), ((792, 592), 40, (320, 256), 8), ((200, 200), 20, (224, 224), 8)],
)
def test_the_boxes_choose_the_input_the_stride_and_the_anchors(monkeypatch, frame_px, box_px, input_px, stride):
    monkeypatch.setattr(front_end, "read_header", lambda _: (frame_px, 1))
    marks = [
        LabelledBox("lump", (0, 0, times * box_px / frame_px[0], times * box_px / frame_px[1])) for times in (1, 2, 3)
    ]
    plan = front_end.plan_detector([Entry(Path(), Path(), marks * 5, None, None)], Settings(), np.random.default_rng(0))
    assert (plan.input_px, plan.stride) == (input_px, stride)
    side_px = box_px * input_px[0] / frame_px[0]
    np.testing.assert_allclose(plan.anchors_px, side_px * np.array([[1, 1], [2, 2], [3, 3]]), rtol=0.02)


def test_size_decides_only_where_the_boxes_are_much_of_a_size():
    for largest, decides in ((60, True), (120, False)):
        assert front_end.size_decides(np.linspace(30, largest, 50)[:, None] * [0, 0, 1, 0.7]) == decides


def test_folding_keeps_what_the_published_stem_computes():
    import keras

    rng, pixels = np.random.default_rng(0), keras.Input((6, 6, 3))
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
    probe, pixels = keras.Model(network.input, shown), rng.uniform(-128, 127, (2, 96, 128, 3)).astype(np.float32)
    _, before = probe(pixels)
    equalize(network, pixels)
    inner, after = probe(pixels)
    np.testing.assert_allclose(after, before, atol=1e-3 * np.abs(before).max())
    assert np.abs(silent.kernel * silent.gain).max() < 101
    peaks = np.max(inner, axis=(0, 1, 2))
    assert (np.median(peaks[peaks > 0]), peaks.max()) == pytest.approx((4, 8), rel=1e-3)


def scored(score, is_lump):
    box = np.array([[0, 0, 10, 10]], np.float32)
    return match(Detections(box, np.array([round(score * Q15_ONE)]), np.zeros(1, int)), truth_of(box[:is_lump]))


def test_the_threshold_clears_ordinary_images_but_not_a_mislabelled_one():
    lumps = [scored(score, True) for score in np.linspace(0.5, 0.9, 200)]
    assert fit_box_rule([*lumps, scored(0.05, False)], [0]).on_q15 / Q15_ONE == 0.5
    faint = [scored(score, True) for score in np.linspace(0.3, 0.6, 200)]
    assert fit_box_rule([*faint, scored(0.05, False)], [0]).on_q15 / Q15_ONE < 0.3
    rule = fit_box_rule([*lumps, scored(0.41, False), scored(0.88, False)], [0])
    assert rule.on_q15 / Q15_ONE == pytest.approx(0.51, abs=0.01)


def test_the_gate_refuses_a_detector_that_int8_spoils_or_that_finds_nothing():
    gate.check_ap_loss(0.85, 0.835, chance=0.004, images=30)
    with pytest.raises(gate.GateError, match="more than one point"):
        gate.check_ap_loss(0.85, 0.83, chance=0.004, images=30)
    with pytest.raises(gate.GateError, match="of no use"):
        gate.check_finds_faults(0.1)
