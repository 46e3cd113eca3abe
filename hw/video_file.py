"""Recorded frames: a video, an image, or a folder of images."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import cv2

from hw.errors import InputError
from hw.file_order import natural_order
from hw.image_file import is_image, read_image
from hw.source import STILL_S, Frame, Image, Source

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
)
_USUAL_RATE_HZ = 25.0
_FRAME_TYPE = 69  # cv2.CAP_PROP_FRAME_TYPE, which older releases lack; with them no key frame is ever seen


def open_frames(path: Path) -> Source[Frame]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir() or is_image(path):
        return StillsSource(path)
    return VideoSource(path)


def frame_recordings(folder: Path, files: Sequence[Path]) -> list[Path]:
    """A folder with images directly in it is one video. In any other, each image and each video stands alone."""
    if any(path.parent == folder and is_image(path) for path in files):
        return [folder]
    return [path for path in files if is_image(path) or path.suffix.lower() in VIDEO_SUFFIXES]


class KeyFrameGaps:
    """Measures the longest time between a compressed stream's key frames, for the freeze check."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self._key_frame_at_s: float | None = None
        self._longest_s = 0.0

    def annotate(self, frame: Frame) -> Frame:
        """The frame that has just been decoded, with what is known of its stream."""
        if self._key_frame_at_s is not None:
            self._longest_s = max(self._longest_s, frame.end_s - self._key_frame_at_s)
        if self._key_frame_at_s is None or self._capture.get(_FRAME_TYPE) == ord("I"):
            self._key_frame_at_s = frame.end_s
        return replace(frame, may_repeat=True, key_frame_gap_s=self._longest_s)


class VideoSource:
    """Reads a video file at full speed, and refuses one that is truncated."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Absolute, so that FFmpeg takes no part of the name for a protocol. As bytes, since OpenCV crashes on text
        # that is not UTF-8.
        name = cast(str, os.fsencode(path.absolute()))
        self._capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise self._unreadable()
        rate_hz = self._capture.get(cv2.CAP_PROP_FPS)
        self._period_s = 1 / (rate_hz if 0 < rate_hz <= 1000 else _USUAL_RATE_HZ)
        self.duration_s = self._capture.get(cv2.CAP_PROP_FRAME_COUNT) / rate_hz if rate_hz > 0 else 0.0
        self._position_s = 0.0
        self._gaps = KeyFrameGaps(self._capture)

    def read(self) -> Frame | None:
        delivered, image = self._capture.read()
        if not delivered:
            if not self._position_s:
                raise self._unreadable()
            if self._position_s < 0.95 * self.duration_s - 0.5:  # the declared length is an estimate
                raise InputError(
                    f"{self._path}: truncated or damaged at {self._position_s:.1f} of {self.duration_s:.1f} s; "
                    "copy it again"
                )
            return None
        stamped_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 + self._period_s
        if stamped_s > self._position_s:
            self._position_s = stamped_s
        else:
            self._position_s += self._period_s
        return self._gaps.annotate(Frame(cast(Image, image), self._position_s))

    def close(self) -> None:
        self._capture.release()

    def _unreadable(self) -> InputError:
        return InputError(f"{self._path}: not readable as a video or an image; export it as MP4, JPEG or PNG")


class StillsSource:
    """Reads one image, or a folder's images in natural order, as photographs."""

    def __init__(self, path: Path) -> None:
        files = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
        images = [file for file in files if is_image(file) and not file.name.startswith(".")]
        if not images:
            raise InputError(f"{path}: holds no images; name the folder that they are in")
        self.duration_s = len(images) * STILL_S
        self.current_file = images[0]
        self._upcoming = enumerate(images, 1)

    def read(self) -> Frame | None:
        for count, path in self._upcoming:
            self.current_file = path
            return Frame(read_image(path), count * STILL_S, is_still=True)
        return None

    def close(self) -> None:
        self._upcoming = enumerate(())
