"""Sensors, recordings and pins: all that touches a device or reads an input file."""

import os

# Read when OpenCV first opens a video. FFmpeg's log would show a camera's password.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "5")
