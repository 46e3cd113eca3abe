"""A frozen camera against a stopped belt, and a stopped belt against a running one. Simulated, and really encoded."""

import subprocess
from contextlib import closing
from itertools import count

import cv2
import numpy as np
import pytest

from edge_app.core.site import ANYWHERE, Site
from hw.source import Frame
from hw.video_file import open_frames
from tests.support.conveyor import CONVEYOR
from training.conveyor import simulator
from training.conveyor.simulator import RATE_HZ

SIZE = (396, 296)
RUNS_S = 5
LAST = RUNS_S * RATE_HZ - 1
H264 = "-c:v libx264 -crf 23 -g 50"
ENCODERS = {
    "ordinary": H264,
    "fast": f"{H264} -preset veryfast",
    "low-latency": f"{H264} -preset ultrafast -tune zerolatency",
    "constant-rate": "-c:v libx264 -b:v 300k -maxrate 300k -bufsize 600k -g 25 -preset veryfast -tune zerolatency",
    "rare key frames": "-c:v libx264 -crf 23 -g 250 -preset veryfast",
    "mjpeg": "-c:v mjpeg -q:v 6 -strict unofficial",
}


@pytest.fixture(scope="module")
def belt():
    """It runs until just after frame LAST, and then stands under drifting dust and a flickering lamp."""
    shots = simulator.film(np.random.default_rng(2), RUNS_S + 4, [], halt=(RUNS_S + 0.2, 99))
    return [shot.image[::2, ::2].copy() for shot in shots]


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
    rng, scene = np.random.default_rng(0), cv2.GaussianBlur(belt[LAST], (0, 0), 0.7)
    grain = noise * rng.standard_normal((SIZE[1] + 500, SIZE[0] + 100, 1), np.float32)
    for index in range(seconds * RATE_HZ):
        top, left = rng.integers((500, 100))
        noisy = cv2.convertScaleAbs(scene + grain[top : top + SIZE[1], left : left + SIZE[0]])
        yield with_clock(belt[index] if index < runs_frames else noisy, index)


def encoded(images, encoder, folder):
    given = f"-f rawvideo -pix_fmt bgr24 -s {SIZE[0]}x{SIZE[1]} -r {RATE_HZ} -i -"
    command = f"ffmpeg -v error {given} {ENCODERS[encoder]} -pix_fmt yuv420p -threads 1".split()
    subprocess.run([*command, folder / "belt.mkv"], input=b"".join(image.tobytes() for image in images), check=True)
    with closing(open_frames(folder / "belt.mkv")) as video:
        yield from iter(video.read, None)


def direct(images, rate_hz=RATE_HZ, may_repeat=False):
    return (Frame(image, index / rate_hz, may_repeat=may_repeat) for index, image in zip(count(1), images))


def are_frozen(frames):
    front_end = CONVEYOR.front_end(ANYWHERE)
    return [front_end.push(frame)[0].cause == "frozen" for frame in frames]


def assert_frozen_for_good(flags, within_s):
    first = flags.index(True)
    assert 0.65 < (first - LAST) / RATE_HZ <= within_s
    assert all(flags[first:])


@pytest.mark.parametrize(
    ("kind", "encoder"),
    [
        *(("one frame", encoder) for encoder in ("ordinary", "fast", "low-latency", "constant-rate", "mjpeg")),
        *((kind, encoder) for kind in ("clock", "two frames") for encoder in ("ordinary", "mjpeg")),
    ],
)
def test_a_freeze_behind_an_encoder_is_named_and_stays_so(belt, kind, encoder, tmp_path):
    assert_frozen_for_good(are_frozen(encoded(frozen(belt, kind), encoder, tmp_path)), within_s=10)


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


def test_a_camera_that_is_frozen_from_the_start_is_named(belt, tmp_path):
    flags = are_frozen(encoded([belt[0]] * 12 * RATE_HZ, "ordinary", tmp_path))
    assert all(flags[9 * RATE_HZ :])


@pytest.mark.parametrize(
    ("noise", "runs_frames", "encoder"),
    [
        *((noise, LAST, "ordinary") for noise in (0.5, 1.5, 4)),
        (1, 0, "ordinary"),
        *((1.5, LAST, encoder) for encoder in ("low-latency", "constant-rate", "rare key frames", "mjpeg")),
    ],
)
def test_a_stopped_belt_with_sensor_noise_is_not_frozen(belt, noise, runs_frames, encoder, tmp_path):
    assert not any(are_frozen(encoded(stopped(belt, noise, runs_frames), encoder, tmp_path)))


@pytest.mark.parametrize("noise", [2.5, 3, 3.5])
def test_noise_that_reaches_only_some_blocks_between_key_frames_is_life(belt, noise, tmp_path):
    assert not any(are_frozen(encoded(stopped(belt, noise, runs_frames=0, seconds=10), "fast", tmp_path)))


def are_moving(frames, site=ANYWHERE):
    front_end, flags = CONVEYOR.front_end(site), []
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
    assert not any(are_moving(direct(belt), Site(frame_px=(792, 592), roi=[(0, 0), (792, 120)])))


def test_a_person_who_walks_past_a_stopped_belt_and_back_does_not_move_it(belt):
    coat = cv2.resize(np.random.default_rng(0).integers(30, 200, (16, 6, 3), np.uint8), (80, 240))

    def with_person(image, left):
        wider = np.pad(image, ((0, 0), (80, 80), (0, 0)))
        wider[30:270, left : left + 80] = coat
        return wider[:, 80:-80]

    lefts = [*range(0, 476, 4), *range(476, 0, -4)]
    assert not any(are_moving(direct(map(with_person, stopped(belt, 3, runs_frames=0), lefts))))
