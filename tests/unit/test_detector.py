"""The detector's arithmetic: pictures, boxes, targets and AP."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.apps.vision.boxes import Detections, iou
from edge_app.apps.vision.picture import Brightness, centred, enhance, fit_into, fitted_size
from firmware.manifest import Q15_ONE
from quantize import gate
from quantize.box_validator import fit_box_rule
from tests.support.coco import coco_ap50
from tests.support.perfect_detector import DETECTOR, SETTINGS, perfect_scores, truth_of
from training.conveyor import front_end
from training.conveyor.settings import Settings
from training.images.annotation import LabelledBox
from training.images.augment import Augmentation, Mosaic
from training.images.catalogue import Entry
from training.images.samples import Sample
from training.images.scoring import match, mean_ap50, to_q15

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([(640, 480), (97, 1000), (3000, 900), (64, 48)]))
def test_decoding_undoes_the_targets_for_a_frame_of_any_shape(seed, frame_px):
    rng = np.random.default_rng(seed)
    fitted = np.array(fitted_size(frame_px, SETTINGS.input_px))
    corner = rng.random(2) * (fitted - 6)
    box = np.r_[corner, corner + 6 + rng.random(2) * (fitted - 6 - corner)]
    kind = rng.integers(3)
    found = DETECTOR.decode(to_q15(perfect_scores(truth_of(box, [kind]), 3)), frame_px, Q15_ONE // 2)
    assert found.classes.tolist() == [kind]
    assert iou(found.boxes, (box * np.tile(frame_px / fitted, 2))[None])[0, 0] > 0.97


def test_neighbours_are_kept_and_an_ambiguous_object_is_one_object_on_the_device():
    scores = perfect_scores(truth_of([[10, 10, 34, 30], [30, 12, 54, 32]]), 2)
    scores[:, 5:] = 0.6, 0.4
    assert sorted(DETECTOR.decode(to_q15(scores), (128, 96), 3000).classes) == [0, 0, 1, 1]
    assert DETECTOR.decode(to_q15(scores), (128, 96), 3000, one_class_each=True).classes.tolist() == [0, 0]


@given(seeds)
def test_ap_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    results = []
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
