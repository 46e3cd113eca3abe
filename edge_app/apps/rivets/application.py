"""Pulsed eddy-current scans: a window is one rivet, cut out once its whole row has been seen."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from edge_app.apps.rivets.cutting import POSITIONS, PerGate, Signature, cut_row, strength_of
from edge_app.apps.rivets.gates import MAX_READINGS, Gating, RowBuffer, UnfitRowError
from edge_app.apps.rivets.plates import PlateJudge, Rivet
from edge_app.apps.rivets.recorded_rows import find_scans
from edge_app.apps.rivets.site import MAX_RIVETS_PER_ROW, MAX_ROWS_PER_PLATE, RivetSite
from edge_app.apps.rivets.trace import RowTrace
from edge_app.core.dial import DialLimits
from edge_app.core.interfaces import Application, FoundRecording, FrontEnd, Window
from edge_app.core.site import Site
from firmware.manifest import Manifest, Record
from hw.errors import InputError
from hw.paced import PacedSource
from hw.probe import SerialSource
from hw.scan_array import ScanArraySource
from hw.scan_block import GATES, Reading, ScanBlock
from hw.scan_file import USUAL_PERIOD_S, ScanFileSource
from hw.scan_lines import DAMAGED
from hw.source import Source, full_scale_db
from hw.source_url import SourceUrl

STEPS_PER_SPREAD = 12.0  # of int8, which then spans ten standard deviations
_VIEWED_READINGS = 400
_QUIET_S = 0.5  # this long without a reading, within a row, is a gap


class FrontEndSettings(Record):
    """The plates' layout and what training showed of the probe, as a bundle stores them."""

    rivets_per_row: int = Field(ge=1, le=MAX_RIVETS_PER_ROW)
    rows_per_plate: int = Field(ge=1, le=MAX_ROWS_PER_PLATE)
    gating: Gating
    signature: Signature
    # The normal training rivets' mean, and the matrix that takes away what their gates have in common
    centre: list[PerGate] = Field(min_length=POSITIONS, max_length=POSITIONS)
    whitening: list[PerGate] = Field(min_length=GATES, max_length=GATES)
    greatest_oddness: float = Field(gt=0)  # the greatest `distance_from_normal` of a rivet that may pass


def distance_from_normal(whitened: NDArray[Any]) -> NDArray[np.float32]:
    """How far each rivet lies from the normal one."""
    return np.sqrt(np.square(whitened, dtype=np.float32).mean(axis=(1, 2)))


class Rivets(Application):
    """Grades each rivet in a row from an eddy-current probe's readings."""

    hop_s = USUAL_PERIOD_S  # nominal: the instrument sets the pace
    starts_within_s = 10.0  # a workbook takes seconds to open
    is_continuous = False
    dial_limits = DialLimits(max_confirm_ms=0)
    evidence_after_s = 0.0  # the row has ended

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = FrontEndSettings.model_validate(settings)
        self._centre = np.array(self.settings.centre, np.float32)
        self._whitening = STEPS_PER_SPREAD * np.array(self.settings.whitening, np.float32)

    def front_end(self, site: Site) -> "RowFrontEnd":
        return RowFrontEnd(self, self._rivets_per_row(site))

    def judge(self, manifest: Manifest, site: Site) -> PlateJudge:
        return PlateJudge(manifest, self._rows_per_plate(site), self._rivets_per_row(site))

    def features(self, raw: NDArray[Any]) -> NDArray[np.int8]:
        whitened = (raw - self._centre) @ self._whitening
        return np.rint(whitened).clip(-128, 127).astype(np.int8)

    def as_blocks(self, raw: NDArray[Any]) -> list[ScanBlock]:
        """One row of the mean normal rivet, a hundred readings to each.

        Not of `raw`: a defect's cut-out may end far from the bare plate, and the joint would look like lost readings.
        """
        signature = self.settings.signature
        count = self.settings.rivets_per_row
        stretched = np.asarray(cv2.resize(self._centre, (GATES, 2 * POSITIONS)), np.float32)
        curves = np.tile(np.pad(stretched, ((18, 18), (0, 0)), "linear_ramp"), (count, 1))
        # As much bare plate as gives the row the usual level
        level = np.mean(signature.level_range) - np.median(strength_of(curves, signature.plate))
        curves = curves + level * np.array(signature.plate)
        readings = [Reading(volts, tick) for tick, volts in enumerate(curves.astype(np.float32))]
        end_s = len(readings) * self.hop_s
        return [ScanBlock(0.0, mark="start_row"), ScanBlock(end_s, readings), ScanBlock(end_s, mark="end_row")]

    def open_recording(self, path: Path, site: Site) -> Source[ScanBlock]:
        return ScanFileSource(path, RivetSite.of(site).unit)

    def open_array(self, values: Any, rate_hz: float | None) -> Source[ScanBlock]:
        return ScanArraySource(values, rate_hz)

    def find_recordings(self, folder: Path, files: Sequence[Path], site: Site) -> list[FoundRecording]:
        return find_scans(files, self._rows_per_plate(site), RivetSite.of(site).unit)

    def open_source(self, url: SourceUrl, site: Site, start_s: float) -> Source[ScanBlock]:
        return open_probe(url, RivetSite.of(site), start_s)

    def _rivets_per_row(self, site: Site) -> int:
        return RivetSite.of(site).rivets_per_row or self.settings.rivets_per_row

    def _rows_per_plate(self, site: Site) -> int:
        return RivetSite.of(site).rows_per_plate or self.settings.rows_per_plate


def open_probe(url: SourceUrl, site: RivetSite, start_s: float) -> Source[ScanBlock]:
    if url.file:
        return PacedSource(ScanFileSource(url.file, site.unit))
    if url.kind == "serial":
        return SerialSource(url.place, site.baud, site.unit, start_s)
    raise InputError(f"{url}: this model reads a probe, so its source is serial:PATH or file:PATH")


class RowFrontEnd(FrontEnd):
    """Collects a row's readings, and gives a window for each rivet once the row has ended.

    Only a whole row shows that no rivet was skipped, and so which one each bump is.
    """

    def __init__(self, application: Rivets, rivets_per_row: int) -> None:
        self._application = application
        self._rivets_per_row = rivets_per_row
        self._row: RowBuffer | None = None
        self._last_reading_at_s = 0.0
        self._is_silent = False  # the instrument sent nothing during a row, and has sent nothing since
        self._volts = np.zeros(1, np.float32)  # of the newest reading
        self._ended_row = RowBuffer(application.settings.gating)

    @property
    def level_db(self) -> float:
        """The newest reading's level, against one volt."""
        return full_scale_db(math.sqrt(np.square(self._volts).mean()))

    def push(self, block: ScanBlock) -> list[Window]:
        if not isinstance(block, ScanBlock):
            raise InputError("this model reads a probe, and the monitor's source is not one")
        self._take(block)
        scenes: list[UnfitRowError | ScanBlock] = []
        row = self._row
        if row is not None and (block.mark or len(row) > MAX_READINGS):
            self._row = None
            self._ended_row = row
            try:
                if block.mark != "end_row":
                    raise UnfitRowError("unended", "nothing ended it; check the row signal")
                cut = cut_row(row.curves(), self._application.settings.signature, self._rivets_per_row)
            except UnfitRowError as error:
                if error.cause == "no_data":
                    self._is_silent = True
                scenes.append(error)
            else:
                features = self._application.features(cut)
                limit = STEPS_PER_SPREAD * self._application.settings.greatest_oddness
                unfamiliar = distance_from_normal(features) > limit
                return [
                    Window(block.end_s, each, scene=Rivet(bool(is_unfamiliar)))
                    for each, is_unfamiliar in zip(features, unfamiliar, strict=True)
                ]
        if block.mark == "start_row":
            self._row = RowBuffer(self._application.settings.gating)
            self._last_reading_at_s = block.end_s
        scenes.append(block)
        cause = "no_samples" if self._is_silent else ""
        return [Window(block.end_s, None, cause, scene) for scene in scenes]

    def evidence(self, at_s: float) -> RowTrace:
        return RowTrace(self._ended_row.as_read())

    def view(self) -> RowTrace:
        return RowTrace((self._row or self._ended_row).as_read(_VIEWED_READINGS))

    def _take(self, block: ScanBlock) -> None:
        newest = next((reading for reading in reversed(block.readings) if len(reading.volts)), None)
        was_quiet = block.end_s - self._last_reading_at_s > _QUIET_S
        if self._row is not None:
            # A pause loses nothing if the instrument's own count shows so.
            if block.after_gap or (not block.readings and was_quiet and not self._row.has_ticks):
                self._row.extend([DAMAGED])
            self._row.extend(block.readings)
            if was_quiet:
                self._is_silent = True
        if newest:
            self._last_reading_at_s = block.end_s
            self._is_silent = False
            self._volts = newest.volts
