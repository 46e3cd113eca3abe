"""From a source's blocks to files that `train` reads. Nothing here touches a disk."""

import io
import time
import uuid
from collections import deque
from typing import Protocol

import cv2
import numpy as np
import soundfile

from edge_app.apps.rivets.gates import MAX_READINGS
from edge_app.apps.sound.application import SILENCE_RMS
from edge_app.apps.sound.input_stats import is_clipping
from edge_app.apps.vision.picture import Brightness, blank_cause, fit_into
from edge_app.core.site import Site
from firmware.labels import folder_label_problem
from firmware.manifest import Manifest
from hw.errors import InputError
from hw.source import GATES, Block, Frame, Reading, Samples, ScanBlock, SoundBlock, full_scale_db, pick_channel
from hw.text import as_csv

Files = dict[str, bytes]  # by their paths in a set
SCAN_LABELS = "labels.csv"  # its lines are added to those that the set has
SCAN_COLUMNS = ("file", "position", "label")
_FILE_S = 300.0
_JUDGED_S = 0.25
_QUIET_DB = -65.0
_METER_DB, _METER_CELLS = 70, 28
_THUMBNAIL_PX = (32, 32)
_CHANGED_LEVELS, _CHANGED_SHARE = 12, 0.02
_COMPARED_FRAMES = 2000


class Recorder(Protocol):
    meter: str
    warnings: dict[str, None]  # each once, in order
    size_bytes: int  # of what it holds back

    def take(self, block: Block) -> Files: ...

    def finish(self) -> Files: ...


def check_label(label: str) -> str:
    if problem := folder_label_problem(label):
        raise InputError(problem)
    return label


def recorder_for(block: Block, label: str, site: Site, manifest: Manifest | None) -> Recorder:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    if isinstance(block, SoundBlock):
        return SoundRecorder(f"{label}/{stem}", site.channel)
    if isinstance(block, Frame):
        return FrameRecorder(stem, label)
    if not (rivets := site.rivets_per_row or (manifest.front_end.get("rivets_per_row") if manifest else None)):
        raise InputError("labels.csv needs a line for each rivet; give the monitor a rivets_per_row")
    return ScanRecorder(f"{label}/{stem}", label, rivets)


class SoundRecorder(Recorder):
    """The channel that the monitor hears, at the card's rate. Lost sound starts a new file: none has a joint."""

    def __init__(self, stem: str, channel: int | None) -> None:
        self._stem, self._channel = stem, channel
        self._pieces: list[Samples] = []
        self._unjudged: list[Samples] = []
        self._rate_hz = self._files = 0
        self._start_s = self._end_s = 0.0
        self.meter, self.warnings, self.size_bytes = "", {}, 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, SoundBlock)
        is_broken = block.after_gap or block.rate_hz != self._rate_hz or abs(block.start_s - self._end_s) > 0.001
        if is_broken and self._pieces:
            self.warnings["Some sound was lost, so the recording is in several files. Check the board's load."] = None
        files = self.finish() if is_broken or block.start_s - self._start_s >= _FILE_S else {}
        self._start_s = self._start_s if self._pieces else block.start_s
        self._rate_hz, self._end_s = block.rate_hz, block.end_s
        if (self._channel or 0) >= block.samples.shape[1]:
            raise InputError(f"the source has {block.samples.shape[1]} channels, so `channel` must be below that")
        self._pieces.append(pick_channel(block.samples, self._channel).copy())
        self.size_bytes += 3 * len(block.samples)
        self._unjudged.append(block.samples if self._channel is None else self._pieces[-1][:, None])
        if sum(map(len, self._unjudged)) >= _JUDGED_S * self._rate_hz:
            self._judge(np.concatenate(self._unjudged))
            self._unjudged = []
        return files

    def finish(self) -> Files:
        pieces, self._pieces, self._unjudged, self.size_bytes = self._pieces, [], [], 0
        # `train` would refuse either.
        if sum(map(len, pieces)) < max(1, self._rate_hz // 2):
            return {}
        if (samples := np.concatenate(pieces)).std() < SILENCE_RMS:
            self.warnings["A silent file was not saved."] = None
            return {}
        soundfile.write(file := io.BytesIO(), samples, self._rate_hz, "PCM_24", format="WAV")
        self._files += 1
        return {f"{self._stem}-{self._files}.wav": file.getvalue()}

    def _judge(self, samples: Samples) -> None:
        rms = float(pick_channel(samples, None).std())
        level_db, trouble = full_scale_db(rms), ""
        if is_clipping(samples):
            trouble = "Clipping: lower the gain, or move the microphone away."
        elif rms < SILENCE_RMS:
            trouble = "Silence: check that the microphone is connected and not muted."
        elif level_db < _QUIET_DB:
            trouble = "Very quiet: raise the gain, or move the microphone nearer."
        self.warnings |= dict.fromkeys(filter(None, [trouble]))
        filled = int(np.clip(round(_METER_CELLS * (1 + level_db / _METER_DB)), 0, _METER_CELLS))
        self.meter = f"[{'#' * filled:{_METER_CELLS}}] {level_db:6.1f} dBFS {trouble.partition(':')[0].upper()}"


class FrameRecorder(Recorder):
    """Whole frames, each unlike all that were kept before it."""

    def __init__(self, stem: str, label: str) -> None:
        self._stem, self._label = stem, label
        self._thumbnails: deque[Samples] = deque(maxlen=_COMPARED_FRAMES)
        self._kept = self._seen = 0
        self._kept_at_s = -1.0
        self.meter, self.warnings, self.size_bytes = "", {}, 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, Frame)
        self._seen += 1
        files = self._if_distinct(block) if block.is_still or block.end_s - self._kept_at_s >= 0.45 else {}
        self.meter = f"kept {self._kept} of {self._seen} frames"
        return files

    def finish(self) -> Files:
        return {}

    def _if_distinct(self, frame: Frame) -> Files:
        if (brightness := Brightness(fit_into(frame.image, (320, 320)))).is_blank:
            self.warnings[f"Frames that were {blank_cause(brightness.median).replace('_', ' ')} were left out."] = None
            return {}
        thumbnail = cv2.resize(brightness.grey, _THUMBNAIL_PX, interpolation=cv2.INTER_AREA).astype(np.float32)
        thumbnail *= 128 / max(1.0, float(thumbnail.mean()))  # a lamp's flicker is no new scene
        if self._thumbnails:
            changed = (np.abs(np.array(self._thumbnails) - thumbnail) > _CHANGED_LEVELS).mean(axis=(1, 2))
            if changed.min() < _CHANGED_SHARE:
                return {}
        self._thumbnails.append(thumbnail)
        self._kept, self._kept_at_s = self._kept + 1, frame.end_s
        picture = cv2.imencode(".jpg", frame.image)[1].tobytes()
        return {f"images/{self._stem}-{self._kept:05}.jpg": picture, "classes.txt": f"{self._label}\n".encode()}


class ScanRecorder(Recorder):
    """A file for each row, as the instrument gave it, with every rivet under the one label."""

    def __init__(self, stem: str, label: str, rivets: int) -> None:
        self._stem, self._label, self._rivets = stem, label, rivets
        self._row: list[Reading] | None = None
        self._rows = 0
        self.meter, self.warnings, self.size_bytes = "", {}, 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, ScanBlock)
        if self._row is not None:
            self._row += block.readings
            self.size_bytes += sum(12 * len(reading.volts) for reading in block.readings)
            if block.after_gap or len(self._row) > MAX_READINGS:
                self.finish()
        files = self._saved(self._row) if block.mark == "end_row" and self._row else {}
        if block.mark:
            self._row, self.size_bytes = [] if block.mark == "start_row" else None, 0
        self.meter = f"{self._rows} rows; " + ("waiting for one" if self._row is None else f"{len(self._row)} readings")
        return files

    def finish(self) -> Files:
        if self._row:
            self.warnings["A row that did not end was left out."] = None
        self._row = None
        return {}

    def _saved(self, row: list[Reading]) -> Files:
        widths = np.array([len(reading.volts) for reading in row])
        whole = np.flatnonzero((widths == np.median(widths)) & (widths > 0))
        if not len(whole) or len(whole) <= whole[-1] - whole[0]:
            self.warnings["A row with damaged readings was left out. Check the cable and `baud`."] = None
            return {}
        volts, ticks = np.array([row[at].volts for at in whole]), np.array([row[at].tick for at in whole])
        columns = [f"{'gate' if volts.shape[1] == GATES else 'pulse'}_{n} (V)" for n in range(1, volts.shape[1] + 1)]
        formats = ["%.7g"] * len(columns)
        if np.isfinite(ticks).all():
            volts, columns, formats = np.column_stack((ticks, volts)), ["position", *columns], ["%.15g", *formats]
        np.savetxt(table := io.BytesIO(), volts, formats, ",", header=",".join(columns), comments="")
        self._rows += 1
        name = f"{self._stem}-{self._rows}.csv"
        lines = as_csv((name, position, self._label) for position in range(1, self._rivets + 1))
        return {name: table.getvalue(), SCAN_LABELS: lines.encode()}
