"""Frames for people: those behind alarms, drawn with their boxes, and the newest."""

import base64
import json
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.apps.vision.picture import Brightness, enhance, fit_into, size_of
from edge_app.core.payloads import JsonObject
from hw.source import Image

_RED = (40, 40, 255)
_YELLOW = (0, 220, 255)
_WHITE = (255, 255, 255)
_VIEW_PX = (640, 480)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Snapshot(NamedTuple):
    """The frame behind an alarm, and what to draw on it."""

    image: Image
    frame_px: tuple[int, int]  # the frame size that the coordinates are for
    boxes: list[list[float]]
    captions: list[str]
    roi: list[tuple[float, float]] | None
    found: JsonObject  # what the application saw in the frame, under its own keys

    def files(self, with_sound: bool) -> dict[str, bytes]:
        """The drawn frame for people. The plain frame and what was found in it are for training."""
        return {
            ".jpg": _drawn(self),
            ".plain.jpg": cv2.imencode(".jpg", self.image)[1].tobytes(),
            ".json": json.dumps({"frame_px": self.frame_px, **self.found}).encode(),
        }


class FrameView(NamedTuple):
    """The newest frame, as the console shows it."""

    image: Image
    frame_px: tuple[int, int]

    @classmethod
    def of(cls, image: Image, frame_px: tuple[int, int] | None) -> "FrameView":
        """Shrinks the frame at once, since it has to pass between the processes."""
        within = min(image.shape[1], _VIEW_PX[0]), min(image.shape[0], _VIEW_PX[1])
        return cls(fit_into(image, within), frame_px or size_of(image))

    def render(self) -> JsonObject:
        enhanced = enhance(self.image, Brightness(self.image))
        _, jpeg = cv2.imencode(".jpg", enhanced, [cv2.IMWRITE_JPEG_QUALITY, 70])
        return {"kind": "camera", "jpeg": base64.b64encode(jpeg.tobytes()).decode(), "frame_px": self.frame_px}


def _drawn(snapshot: Snapshot) -> bytes:
    """A JPEG with the boxes drawn in. It is enhanced, since a person sees little in a dark frame either."""
    picture = enhance(snapshot.image, Brightness(snapshot.image))
    zoom = np.array(size_of(picture)) / snapshot.frame_px
    line_px = max(1, picture.shape[1] // 390)
    font_scale = max(0.35, picture.shape[1] / 1400)
    if snapshot.roi:
        cv2.polylines(picture, [np.rint(zoom * snapshot.roi).astype(np.int32)], True, _YELLOW, 1, cv2.LINE_AA)
    for box, caption in zip(snapshot.boxes, snapshot.captions, strict=True):
        left, top, right, bottom = np.rint(np.tile(zoom, 2) * box).astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), _RED, line_px)
        (width, height), below = cv2.getTextSize(caption, _FONT, font_scale, 1)
        x = max(0, min(left, picture.shape[1] - width))
        y = max(top, height + below)
        cv2.rectangle(picture, (x, y - height - below), (x + width, y), _RED, cv2.FILLED)
        cv2.putText(picture, caption, (x, y - below), _FONT, font_scale, _WHITE, 1, cv2.LINE_AA)
    return cv2.imencode(".jpg", picture)[1].tobytes()
