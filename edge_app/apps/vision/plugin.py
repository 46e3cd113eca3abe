"""The base class of the entry point of an application that uses a camera."""

from edge_app.core.plugin import Plugin
from edge_app.core.recorder import Recorder
from edge_app.core.site import Site
from firmware.manifest import Manifest
from hw.source import Block, Source
from hw.source_url import SourceUrl

_RECORDING_PX = (1280, 720)


class CameraPlugin(Plugin):
    """Registers a camera application, with its recorder. A subclass adds `application_type`."""

    sensor = "camera"
    unused_keys = ("channel", "hop_ms")

    def frame_px(self, site: Site) -> tuple[int, int] | None:
        """The size of frame that the site's settings were measured in, if any."""
        return None

    def can_record(self, url: SourceUrl) -> bool:
        from hw import scan_file, sound_file

        if url.file:  # a video or a folder of images may have any name
            return url.file.suffix.lower() not in (*sound_file.SUFFIXES, *scan_file.SUFFIXES)
        return url.kind in ("v4l2", "picamera", "rtsp", "rtsps")

    def open_without_model(self, url: SourceUrl, site: Site, rate_hz: int | None) -> Source[Block]:
        from hw.camera import open_camera

        return open_camera(url, self.frame_px(site) or _RECORDING_PX, 0.0)

    def recorder(self, label: str, stem: str, site: Site, manifest: Manifest | None) -> Recorder:
        from edge_app.apps.vision.recorder import FrameRecorder

        return FrameRecorder(stem, label)
