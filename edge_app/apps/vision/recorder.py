"""Records camera frames as images to be labelled."""

from collections import deque

import cv2
import numpy as np

from edge_app.apps.vision.picture import Brightness, blank_cause, fit_into
from edge_app.core.recorder import Files, Recorder
from hw.source import Block, Frame, Samples

_THUMBNAIL_PX = (32, 32)
_CHANGED_LEVELS = 12
_CHANGED_SHARE = 0.02
_COMPARED_FRAMES = 2000
_MIN_INTERVAL_S = 0.45  # between the frames that are kept of a video


class FrameRecorder(Recorder):
    """Saves whole frames, each unlike all that were kept before it."""

    def __init__(self, stem: str, label: str) -> None:
        self._stem = stem
        self._label = label
        self._thumbnails: deque[Samples] = deque(maxlen=_COMPARED_FRAMES)
        self._kept = 0
        self._seen = 0
        self._kept_at_s = -1.0
        self.meter = ""
        self.warnings = {}
        self.size_bytes = 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, Frame)
        self._seen += 1
        files: Files = {}
        if block.is_still or block.end_s - self._kept_at_s >= _MIN_INTERVAL_S:
            files = self._keep_if_distinct(block)
        self.meter = f"kept {self._kept} of {self._seen} frames"
        return files

    def finish(self) -> Files:
        return {}

    def _keep_if_distinct(self, frame: Frame) -> Files:
        brightness = Brightness(fit_into(frame.image, (320, 320)))
        if brightness.is_blank:
            cause = blank_cause(brightness.median).replace("_", " ")
            self.warnings[f"Frames that were {cause} were left out."] = None
            return {}
        thumbnail = cv2.resize(brightness.grey, _THUMBNAIL_PX, interpolation=cv2.INTER_AREA).astype(np.float32)
        thumbnail *= 128 / max(1.0, float(thumbnail.mean()))  # a lamp's flicker is no new scene
        if self._thumbnails:
            changed = (np.abs(np.array(self._thumbnails) - thumbnail) > _CHANGED_LEVELS).mean(axis=(1, 2))
            if changed.min() < _CHANGED_SHARE:
                return {}
        self._thumbnails.append(thumbnail)
        self._kept += 1
        self._kept_at_s = frame.end_s
        picture = cv2.imencode(".jpg", frame.image)[1].tobytes()
        return {f"images/{self._stem}-{self._kept:05}.jpg": picture, "classes.txt": f"{self._label}\n".encode()}
