"""Live cameras. Each read waits a bounded time, and a camera that stops is a DeviceLostError."""

import time
from concurrent import futures
from pathlib import Path
from typing import cast

import cv2

from hw.errors import DeviceLostError, InputError
from hw.paced import PacedSource
from hw.source import Frame, Image, Source
from hw.source_url import SourceUrl
from hw.video_file import KeyFrameGaps, open_frames

_TIMEOUT_S = 5.0
_V4L2_BUFFERS = 4
_STALE_S = 0.25
_MAX_LAG_S = 1.0

# Its warnings would show a camera's password. The releases for NumPy 1 have the switch elsewhere.
getattr(cv2.utils, "logging", cv2).setLogLevel(0)


class _Clock:
    """Positions in a camera's input, which count on from where it was lost."""

    def __init__(self, start_s: float) -> None:
        self._origin_s = time.monotonic() - start_s

    def stamp(self, image: object, dropped: int = 0) -> Frame:
        return Frame(cast(Image, image), time.monotonic() - self._origin_s, dropped=dropped)


class V4l2Source:
    """A USB or other Video4Linux camera. Stale frames in the driver's buffers are skipped."""

    def __init__(self, path: str, size_px: tuple[int, int], start_s: float) -> None:
        self._name = f"v4l2:{path}"
        self._clock = _Clock(start_s)
        if not Path(path).is_char_device():
            raise DeviceLostError(f"{self._name}: no such camera; /dev/v4l/by-id lists those that are plugged in")
        self._capture = cv2.VideoCapture(path, cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise DeviceLostError(f"{self._name}: cannot be opened; it may be in use, or need the group `video`")
        # The driver grants the nearest format that it has. Uncompressed frames often come at a lower rate.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])

    def read(self) -> Frame:
        # After a stall the driver's buffers hold old frames. It stamps each with the monotonic clock.
        for dropped in range(_V4L2_BUFFERS + 1):
            delivered, image = self._capture.read()
            if not delivered:  # isOpened() stays true for a camera that has been unplugged
                raise DeviceLostError(f"{self._name}: has stopped sending frames")
            if time.monotonic() - self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 < _STALE_S:
                return self._clock.stamp(image, dropped)
        return self._clock.stamp(image, _V4L2_BUFFERS)

    def close(self) -> None:
        self._capture.release()


class RtspSource:
    """A network camera, decoded by FFmpeg."""

    def __init__(self, url: SourceUrl, start_s: float, timeout_s: float = _TIMEOUT_S) -> None:
        self._name = str(url)
        self._clock = _Clock(start_s)
        timeout_ms = round(1000 * timeout_s)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, timeout_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, timeout_ms]
        # Each further decoding thread would hold a frame back.
        self._capture = cv2.VideoCapture(url.with_login, cv2.CAP_FFMPEG, [*limits, cv2.CAP_PROP_N_THREADS, 1])
        if not self._capture.isOpened():
            raise DeviceLostError(f"{self._name}: cannot be opened; check the network, the path and the login")
        self._counted_from: tuple[float, float, float] | None = None
        self._lag_s = 0.0
        self._gaps = KeyFrameGaps(self._capture)

    def read(self) -> Frame:
        delivered, image = self._capture.read()
        if not delivered:
            raise DeviceLostError(f"{self._name}: has stopped sending frames")
        self._check_keeping_up()
        return self._gaps.annotate(self._clock.stamp(image))

    def close(self) -> None:
        self._capture.release()

    def _check_keeping_up(self) -> None:
        """A stream cannot skip frames, so a decoder that is too slow would show an ever older picture."""
        now = time.monotonic(), time.thread_time(), self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if self._counted_from is None:
            self._counted_from = now
        passed_s, decoding_s, shown_s = (ours - earlier for ours, earlier in zip(now, self._counted_from, strict=True))
        if passed_s < 1:
            return
        self._counted_from = now
        if decoding_s > passed_s / 2:
            self._lag_s = max(0.0, self._lag_s + passed_s - max(0.0, shown_s))
        else:  # the decoder mostly waits, so a difference is only the camera's clock
            self._lag_s = 0.0
        if self._lag_s > _MAX_LAG_S:
            raise DeviceLostError(f"{self._name}: comes faster than it can be decoded; choose a smaller stream")


class PicameraSource:
    """A Raspberry Pi camera module, through Picamera2."""

    def __init__(self, number: str, size_px: tuple[int, int], start_s: float) -> None:
        self._name = f"picamera:{number}"
        self._clock = _Clock(start_s)
        if not number.isdecimal():
            raise InputError(f"{self._name}: write the camera's number, as in picamera:0")
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise InputError(
                f"{self._name}: Picamera2 cannot be imported ({error}); install python3-picamera2 with apt, and "
                "make the environment with --system-site-packages"
            ) from error
        try:
            self._camera = Picamera2(int(number))
        except (IndexError, RuntimeError) as error:
            raise DeviceLostError(f"{self._name}: no such camera, or it is in use; check its ribbon cable") from error
        try:
            # RGB888 has blue first in memory. Without a queue, a capture never gives a frame from before it.
            config = self._camera.create_video_configuration(main={"size": size_px, "format": "RGB888"}, queue=False)
            self._camera.configure(config)
            self._camera.start()
        except (RuntimeError, OSError) as error:
            self.close()
            raise DeviceLostError(f"{self._name}: does not start ({error})") from error

    def read(self) -> Frame:
        try:
            capture = self._camera.capture_array(wait=False)
            return self._clock.stamp(self._camera.wait(capture, _TIMEOUT_S))
        except (futures.TimeoutError, TimeoutError, RuntimeError) as error:
            raise DeviceLostError(f"{self._name}: has stopped sending frames; check its ribbon cable") from error

    def close(self) -> None:
        self._camera.cancel_all_and_flush()  # or closing would wait behind the capture that timed out
        self._camera.close()


def open_camera(url: SourceUrl, size_px: tuple[int, int], start_s: float) -> Source[Frame]:
    """`size_px` is asked of a camera that offers a choice. A file is played at the speed at which it was recorded."""
    if url.file:
        return PacedSource(open_frames(url.file))
    if url.kind == "v4l2":
        return V4l2Source(url.place, size_px, start_s)
    if url.kind == "picamera":
        return PicameraSource(url.place, size_px, start_s)
    if url.kind in ("rtsp", "rtsps"):
        return RtspSource(url, start_s)
    raise InputError(
        f"{url}: this model watches a camera, so its source is v4l2:PATH, picamera:N, rtsp://HOST/PATH or file:PATH"
    )
