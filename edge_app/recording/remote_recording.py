"""A recording that was started over MQTT. It is kept as evidence, so the same quota, expiry and access rules hold."""

import io
import uuid
import zipfile
from collections.abc import Sequence

from edge_app.config.monitor import MonitorConfig
from edge_app.core.recorder import LABEL_TABLE, Files, Recorder
from edge_app.recording.recorders import check_label, recorder_for
from firmware.manifest import Manifest
from hw.source import Block

MAX_BYTES = 4 << 20  # it ends early at this size, which fits the smallest quota
_GRACE_S = 2.0  # for a source that gives nothing


class RemoteRecording:
    """Gathers a recording in memory, until it is long or large enough."""

    def __init__(
        self, monitor: MonitorConfig, manifest: Manifest | None, label: str, seconds: float, now_s: float
    ) -> None:
        self.id = uuid.uuid4().hex
        self.monitor = monitor.name
        self._site = monitor
        self._manifest = manifest
        self._label = check_label(label)
        self._wanted_s = seconds
        self._until_s = now_s + seconds + _GRACE_S
        self._recorder: Recorder | None = None
        self._files: Files = {}
        self._start_s = self.seconds = 0.0

    @property
    def remarks(self) -> str:
        return " ".join(self._recorder.warnings) if self._recorder else "No input came."

    def is_over(self, blocks: Sequence[Block], now_s: float) -> bool:
        for block in blocks:
            if self._recorder is None:
                self._recorder = recorder_for(self._label, self._site, self._manifest)
                self._start_s = block.end_s
            self._add(self._recorder.take(block))
            self.seconds = block.end_s - self._start_s
            size_bytes = self._recorder.size_bytes + sum(map(len, self._files.values()))
            if self.seconds >= self._wanted_s or size_bytes >= MAX_BYTES:
                return True
        return now_s > self._until_s

    def packed(self) -> bytes:
        self._add(self._recorder.finish() if self._recorder else {})
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in self._files.items():
                archive.writestr(name, content)
        return packed.getvalue()

    def _add(self, files: Files) -> None:
        if LABEL_TABLE in files:
            files[LABEL_TABLE] = self._files.get(LABEL_TABLE, b"") + files[LABEL_TABLE]
        self._files |= files
