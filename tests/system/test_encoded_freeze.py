"""A frozen camera against a stopped belt, simulated and then compressed by a real encoder."""

import subprocess
from contextlib import closing

import pytest

from hw.video_file import open_frames
from tests.support.belt_scenes import LAST, SIZE, are_frozen, assert_frozen_for_good, film_belt, frozen, stopped
from training.conveyor.simulator import RATE_HZ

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
    return film_belt()


def encoded(images, encoder, folder):
    given = f"-f rawvideo -pix_fmt bgr24 -s {SIZE[0]}x{SIZE[1]} -r {RATE_HZ} -i -"
    command = f"ffmpeg -v error {given} {ENCODERS[encoder]} -pix_fmt yuv420p -threads 1".split()
    subprocess.run([*command, folder / "belt.mkv"], input=b"".join(image.tobytes() for image in images), check=True)
    with closing(open_frames(folder / "belt.mkv")) as video:
        yield from iter(video.read, None)


@pytest.mark.parametrize(
    ("kind", "encoder"),
    [
        *(("one frame", encoder) for encoder in ("ordinary", "fast", "low-latency", "constant-rate", "mjpeg")),
        *((kind, encoder) for kind in ("clock", "two frames") for encoder in ("ordinary", "mjpeg")),
    ],
)
def test_a_freeze_behind_an_encoder_is_named_and_stays_so(belt, kind, encoder, tmp_path):
    assert_frozen_for_good(are_frozen(encoded(frozen(belt, kind), encoder, tmp_path)), within_s=10)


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
