"""A frozen camera against a stopped belt, and a stopped belt against a running one. Simulated."""

from itertools import count

import cv2
import numpy as np
import pytest

from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.core.site import DEFAULT_SITE
from hw.source import Frame
from tests.support.belt_scenes import RUNS_S, are_frozen, assert_frozen_for_good, film_belt, frozen, stopped
from tests.support.conveyor import CONVEYOR
from training.conveyor.simulator import RATE_HZ


@pytest.fixture(scope="module")
def belt():
    return film_belt()


def direct(images, rate_hz=RATE_HZ, may_repeat=False):
    return (Frame(image, index / rate_hz, may_repeat=may_repeat) for index, image in zip(count(1), images))


@pytest.mark.parametrize(
    ("kind", "may_repeat", "within_s"),
    [("one frame", False, 0.8), ("one frame", True, 0.8), ("three frames", False, 0.9), ("clock", False, 2.1)],
)
def test_exact_repeats_are_named_quickly_and_end_with_new_frames(belt, kind, may_repeat, within_s):
    flags = are_frozen(direct([*frozen(belt, kind, seconds=8), *belt[:50]], may_repeat=may_repeat))
    assert_frozen_for_good(flags[:-50], within_s)
    assert not any(flags[-10:])


def test_a_compressed_scene_that_came_to_rest_may_repeat_for_ten_seconds(belt):
    settling = [cv2.rectangle(belt[20].copy(), (0, 0), (40, 40), (step,) * 3, cv2.FILLED) for step in range(5)]
    flags = are_frozen(direct([*belt[:21], *settling, *[settling[-1]] * 300], may_repeat=True))
    assert (flags.index(True) - 26) / RATE_HZ == pytest.approx(10.5, abs=0.2)


def are_moving(frames, site=DEFAULT_SITE):
    front_end = CONVEYOR.front_end(site)
    flags = []
    for frame in frames:
        front_end.push(frame)
        flags.append(front_end.watch_motion(True))
    return flags


@pytest.mark.parametrize("rate_hz", [25, 5])
def test_a_belt_is_moving_until_it_stops(belt, rate_hz):
    flags = are_moving(direct(belt[:: RATE_HZ // rate_hz], rate_hz))
    assert all(flags[round(4.8 * rate_hz) : RUNS_S * rate_hz + 1])
    assert not any(flags[7 * rate_hz :])


def test_only_the_watched_part_counts(belt):
    assert not any(are_moving(direct(belt), ConveyorSite(frame_px=(792, 592), roi=[(0, 0), (792, 120)])))


def test_a_person_who_walks_past_a_stopped_belt_and_back_does_not_move_it(belt):
    coat = cv2.resize(np.random.default_rng(0).integers(30, 200, (16, 6, 3), np.uint8), (80, 240))

    def with_person(image, left):
        wider = np.pad(image, ((0, 0), (80, 80), (0, 0)))
        wider[30:270, left : left + 80] = coat
        return wider[:, 80:-80]

    lefts = [*range(0, 476, 4), *range(476, 0, -4)]
    assert not any(are_moving(direct(map(with_person, stopped(belt, 3, runs_frames=0), lefts))))
