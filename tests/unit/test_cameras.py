"""Frame sources. Videos and RTSP go through the real OpenCV; V4L2 and Picamera2 have stand-ins."""

import os
import socket
import sys
import time
from concurrent import futures
from contextlib import closing, nullcontext
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_app.realtime.inbox import Inbox
from edge_app.realtime.reader import Arrival
from hw.camera import PicameraSource, RtspSource, V4l2Source
from hw.errors import DeviceLostError, InputError
from hw.source import Frame, SoundBlock
from hw.source_url import SourceUrl
from hw.video_file import open_frames

IMAGE = np.zeros((48, 64, 3), np.uint8)


def frames_of(path):
    with closing(open_frames(path)) as source:
        return list(iter(source.read, None))


def test_a_video_keeps_its_own_rate_and_a_cut_one_is_refused(tmp_path):
    path = tmp_path / "rtsp: shift 1.AVI"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for image in np.random.default_rng(0).integers(256, size=(40, 48, 64, 3), dtype=np.uint8):
        video.write(image)
    video.release()
    assert [frame.end_s for frame in frames_of(path)] == pytest.approx(np.arange(1, 41) / 10)
    whole = path.read_bytes()
    not_utf_8 = tmp_path / os.fsdecode(b"F\xf6rderband.avi")
    not_utf_8.write_bytes(whole)
    assert len(frames_of(not_utf_8)) == 40
    for length, cause in ((len(whole) // 2, "truncated"), (100, "not readable"), (0, "not readable")):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"1\.AVI: {cause}"):
            frames_of(path)


def test_a_folder_plays_in_counting_order(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_frames(tmp_path)
    for level, name in ((10, "frame10.PNG"), (9, "Frame9.png"), (11, "frame11.bmp"), (0, "._frame1.png")):
        cv2.imwrite(str(tmp_path / name), IMAGE + level)
    assert [(frame.image.max(), frame.is_still) for frame in frames_of(tmp_path)] == [(9, True), (10, True), (11, True)]


def test_a_network_camera_that_never_answers_is_lost_and_its_password_stays_secret(capfd):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        place = f"127.0.0.1:{mute.getsockname()[1]}/belt"
        with pytest.raises(DeviceLostError) as lost:
            RtspSource(SourceUrl.parse(f"rtsp://admin:se@cret@{place}?password=secret"), 0, timeout_s=0.3)
    assert str(lost.value).startswith(f"rtsp://{place}: cannot be opened")
    assert "cret" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("decoding_share", "shown_share", "is_lost"), [(0.9, 0.8, True), (0.9, 1, False), (0.2, 0.8, False)]
)
def test_a_stream_is_lost_only_if_decoding_makes_it_fall_behind(monkeypatch, decoding_share, shown_share, is_lost):
    clock = SimpleNamespace(now_s=0, monotonic=lambda: clock.now_s, thread_time=lambda: decoding_share * clock.now_s)
    capture = SimpleNamespace(
        isOpened=lambda: True, read=lambda: (True, IMAGE), get=lambda _: 1000 * shown_share * clock.now_s
    )
    monkeypatch.setattr("hw.camera.time", clock)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: capture)
    camera = RtspSource(SourceUrl.parse("rtsp://127.0.0.1/belt"), 0)
    with pytest.raises(DeviceLostError, match="smaller stream") if is_lost else nullcontext():
        for clock.now_s in np.arange(0, 30, 0.04):
            camera.read()


def test_a_missing_or_wrong_v4l2_device_is_lost(tmp_path):
    for path, cause in ((tmp_path / "video9", "no such camera"), ("/dev/null", "cannot be opened")):
        with pytest.raises(DeviceLostError, match=cause):
            V4l2Source(str(path), (640, 480), 0)


def test_v4l2_passes_over_old_frames_and_notices_an_unplugged_camera(monkeypatch):
    class Capture:
        ages_s = [60, 60, 60, -60]
        isOpened = set = release = lambda *_: True

        def read(self):
            return bool(self.ages_s), IMAGE

        def get(self, _):
            return 1000 * (time.monotonic() - self.ages_s.pop(0))

    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: Capture())
    camera = V4l2Source("/dev/null", (640, 480), start_s=100)
    frame = camera.read()
    assert frame.dropped == 3 and frame.end_s >= 100
    with pytest.raises(DeviceLostError, match="stopped sending"):
        camera.read()


def test_a_pi_camera_that_stops_is_lost_and_can_be_closed(monkeypatch):
    calls = []

    class Picamera2:
        def __init__(self, number):
            self.images = [[IMAGE]][number]

        def create_video_configuration(self, main, queue):
            return main

        def capture_array(self, wait):
            assert wait is False, "a blocking capture never returns from a loose cable"

        def wait(self, job, timeout):
            if not self.images:
                raise futures.TimeoutError
            return self.images.pop()

        def __getattr__(self, name):
            return lambda *arguments: calls.append((name, *arguments))

    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(InputError, match="python3-picamera2"):
        PicameraSource("0", (64, 48), 0)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    with pytest.raises(DeviceLostError, match="no such camera"):
        PicameraSource("1", (64, 48), 0)
    with closing(PicameraSource("0", (64, 48), 0)) as camera:
        assert camera.read().image is IMAGE
        with pytest.raises(DeviceLostError, match="ribbon cable"):
            camera.read()
    assert calls == [
        ("configure", {"size": (64, 48), "format": "RGB888"}),
        ("start",),
        ("cancel_all_and_flush",),
        ("close",),
    ]


def test_the_loop_gets_all_sound_but_only_each_cameras_newest_frame():
    inbox = Inbox()
    for count in range(1, 6):
        inbox.put(Arrival("belt", Frame(IMAGE, count, dropped=count == 2), count))
        inbox.put(Arrival("mic", SoundBlock(np.zeros((1, 1), np.float32), 1, count - 1), count))
    inbox.put(Arrival("chute", Frame(IMAGE, 6), 6))
    arrivals = inbox.take_all(0)
    assert [each.content.end_s for each in arrivals if each.source == "mic"] == [1, 2, 3, 4, 5]
    frames = [(each.content.end_s, each.content.dropped) for each in arrivals if each.source != "mic"]
    assert frames == [(5, 5), (6, 0)]
    assert inbox.take_all(0) == []
