"""Camera frames of a conveyor: each is a window, and the network finds the lumps in it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.apps.conveyor.belt_motion import BeltMotion
from edge_app.apps.conveyor.lumps import LumpJudge, Scene
from edge_app.apps.conveyor.site import ConveyorSite
from edge_app.apps.vision.detector import Detector, DetectorSettings
from edge_app.apps.vision.freeze import FreezeCheck
from edge_app.apps.vision.input_stats import input_stats_of
from edge_app.apps.vision.picture import Brightness, blank_cause, centred, fit_into, fitted_size, size_of
from edge_app.apps.vision.snapshots import FrameView
from edge_app.core.dial import DialLimits
from edge_app.core.input_check import InputStats
from edge_app.core.interfaces import Application, Features, FoundRecording, FrontEnd, Window
from edge_app.core.site import Site
from firmware.manifest import Manifest
from hw.camera import open_camera
from hw.errors import InputError
from hw.frame_array import FrameArraySource
from hw.source import Frame, Image, Source
from hw.source_url import SourceUrl
from hw.video_file import frame_recordings, open_frames

_SHAPE_TOLERANCE = 0.01


class Conveyor(Application):
    """Finds oversized lumps and blockages in a camera's frames."""

    hop_s = 0.04  # nominal: the camera sets the pace
    starts_within_s = 10.0  # a network camera takes seconds to connect
    # A passing lump's score is above the threshold for about a second, and may exceed it by only a fifth.
    dial_limits = DialLimits(max_confirm_ms=300, max_rise=0.12, max_drop=0.3)

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.detector = Detector(DetectorSettings.model_validate(settings))

    def front_end(self, site: Site) -> "FrameFrontEnd":
        return FrameFrontEnd(self.detector, ConveyorSite.of(site))

    def judge(self, manifest: Manifest, site: Site) -> LumpJudge:
        return LumpJudge(self.detector, manifest, ConveyorSite.of(site))

    def features(self, raw: Iterable[Image]) -> Features:
        input_px = self.detector.settings.input_px
        return centred(np.stack([self.detector.canvas(fit_into(image, input_px)) for image in raw]))

    def as_blocks(self, raw: NDArray[Any]) -> list[Frame]:
        """At the size of the training images, since shrinking a frame is part of a step."""
        size = fitted_size(size_of(raw[0]), self.detector.settings.frame_px)
        return [Frame(cast(Image, cv2.resize(image, size)), count * self.hop_s) for count, image in enumerate(raw, 1)]

    def open_recording(self, path: Path, site: Site) -> Source[Frame]:
        return open_frames(path)

    def open_array(self, values: Any, rate_hz: float | None) -> Source[Frame]:
        return FrameArraySource(values, rate_hz)

    def find_recordings(self, folder: Path, files: Sequence[Path], site: Site) -> list[FoundRecording]:
        return [self.recording_at(path, site) for path in frame_recordings(folder, files)]

    def open_source(self, url: SourceUrl, site: Site, start_s: float) -> Source[Frame]:
        frame_px = ConveyorSite.of(site).frame_px or self.detector.settings.frame_px
        return open_camera(url, frame_px, start_s)


class FrameFrontEnd(FrontEnd):
    """Passes on only frames that show something: a network finds no lump in a black or frozen picture either."""

    def __init__(self, detector: Detector, site: ConveyorSite) -> None:
        self._detector = detector
        self._site = site
        self._motion: BeltMotion | None = None
        self._freeze = FreezeCheck()
        self._level_db = 0.0
        self._unviewed: Image | None = None

    @property
    def level_db(self) -> float:
        return self._level_db

    def watch_motion(self, is_wanted: bool) -> bool:
        """Whether the belt has been seen to run for some seconds, and still does."""
        if not is_wanted:
            self._motion = None
            return False
        if self._motion is None:
            self._motion = BeltMotion(self._site)
        return self._motion.is_moving and not self._freeze.is_frozen

    def push(self, block: Frame) -> list[Window]:
        if not isinstance(block, Frame):
            raise InputError("this model watches a camera, and the monitor's source is not one")
        fitted = fit_into(block.image, self._detector.settings.input_px)
        brightness = Brightness(fitted)
        self._level_db = brightness.level_db
        self._unviewed = block.image
        if self._motion:
            self._motion.take(brightness.grey, block.end_s)
        self._freeze.take(block)
        cause = self._flaw(block, brightness)
        if cause:
            return [Window(block.end_s, None, cause)]
        features = centred(self._detector.canvas(fitted, brightness))
        return [Window(block.end_s, features, scene=Scene(block, brightness.grey))]

    def input_stats(self, window: Window) -> InputStats:
        return input_stats_of(window.scene.grey)

    def view(self) -> FrameView | None:
        image = self._unviewed
        self._unviewed = None
        return None if image is None else FrameView.of(image, self._site.frame_px)

    def _flaw(self, frame: Frame, brightness: Brightness) -> str | None:
        measured_px = self._site.frame_px
        width, height = size_of(frame.image)
        if measured_px and (self._site.roi or self._site.scale):
            aspect_error = abs(width * measured_px[1] / (height * measured_px[0]) - 1)
            if aspect_error > _SHAPE_TOLERANCE:
                return "frame_shape"
        if brightness.is_blank:
            return blank_cause(brightness.median)
        return "frozen" if self._freeze.is_frozen else None
