"""Simulated pictures of a belt that stops, and of a camera that freezes."""

import cv2
import numpy as np

from edge_app.core.site import DEFAULT_SITE
from tests.support.conveyor import CONVEYOR
from training.conveyor import simulator
from training.conveyor.simulator import RATE_HZ

SIZE = (396, 296)
RUNS_S = 5
LAST = RUNS_S * RATE_HZ - 1


def with_clock(image, index):
    text = f"2027-01-02 14:50:{index / RATE_HZ:05.2f}"
    return cv2.putText(image.copy(), text, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 2)


def frozen(belt, kind, seconds=18):
    loop = {"two frames": 2, "three frames": 3}.get(kind, 1)
    for index in range(seconds * RATE_HZ):
        image = belt[index if index <= LAST else LAST + (index - LAST) % loop]
        yield with_clock(image, index) if kind == "clock" else image


def stopped(belt, noise, runs_frames=LAST, seconds=16):
    """Nothing changes but the sensor's noise and the clock."""
    rng = np.random.default_rng(0)
    scene = cv2.GaussianBlur(belt[LAST], (0, 0), 0.7)
    grain = noise * rng.standard_normal((SIZE[1] + 500, SIZE[0] + 100, 1), np.float32)
    for index in range(seconds * RATE_HZ):
        top, left = rng.integers((500, 100))
        noisy = cv2.convertScaleAbs(scene + grain[top : top + SIZE[1], left : left + SIZE[0]])
        yield with_clock(belt[index] if index < runs_frames else noisy, index)


def are_frozen(frames):
    front_end = CONVEYOR.front_end(DEFAULT_SITE)
    return [front_end.push(frame)[0].cause == "frozen" for frame in frames]


def assert_frozen_for_good(flags, within_s):
    first = flags.index(True)
    assert 0.65 < (first - LAST) / RATE_HZ <= within_s
    assert all(flags[first:])


def film_belt():
    """It runs until just after frame LAST, and then stands under drifting dust and a flickering lamp."""
    shots = simulator.film(np.random.default_rng(2), RUNS_S + 4, [], halt=(RUNS_S + 0.2, 99))
    return [shot.image[::2, ::2].copy() for shot in shots]
