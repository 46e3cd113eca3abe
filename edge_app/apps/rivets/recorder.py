"""Records a probe's rows as the scans and labels that `train` reads."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from edge_app.apps.rivets.gates import MAX_READINGS
from edge_app.core.plugin import OwnPins
from edge_app.core.recorder import LABEL_TABLE, Files, Recorder
from hw.scan_block import GATES, Reading, ScanBlock
from hw.source import Block, Source
from hw.text import as_csv

_ROW_ENDS_AFTER_S = 1.0


def with_row_marks(source: Source[Block], has_row_pin: bool, pins: AbstractContextManager[OwnPins]) -> Iterator[Block]:
    """A probe's blocks, with its rows marked by the row pin, or without one, by the instrument's pauses."""
    was_scanning = False
    read_at_s = -_ROW_ENDS_AFTER_S
    with pins as claimed:
        for block in iter(source.read, None):
            assert isinstance(block, ScanBlock)
            if block.readings:
                read_at_s = block.end_s
            is_sending = block.end_s - read_at_s < _ROW_ENDS_AFTER_S
            is_scanning = claimed.read("row_pin") if has_row_pin else is_sending
            claimed.write("instrument_pin", is_scanning or not has_row_pin)
            if is_scanning and not was_scanning:
                yield ScanBlock(block.end_s, mark="start_row")
            if was_scanning and not is_scanning:
                yield replace(block, mark="end_row")
            else:
                yield block
            was_scanning = is_scanning


class ScanRecorder(Recorder):
    """Saves a file for each row, as the instrument gave it, with every rivet under the one label."""

    def __init__(self, stem: str, label: str, rivets: int) -> None:
        self._stem = stem
        self._label = label
        self._rivets_per_row = rivets
        self._row: list[Reading] | None = None
        self._row_count = 0
        self.meter = ""
        self.warnings = {}
        self.size_bytes = 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, ScanBlock)
        if self._row is not None:
            self._row += block.readings
            self.size_bytes += sum(12 * len(reading.volts) for reading in block.readings)
            if block.after_gap or len(self._row) > MAX_READINGS:
                self.finish()
        files: Files = {}
        if block.mark == "end_row" and self._row:
            files = self._as_files(self._row)
        if block.mark:
            self._row = [] if block.mark == "start_row" else None
            self.size_bytes = 0
        progress = "waiting for one" if self._row is None else f"{len(self._row)} readings"
        self.meter = f"{self._row_count} rows; {progress}"
        return files

    def finish(self) -> Files:
        if self._row:
            self.warnings["A row that did not end was left out."] = None
        self._row = None
        return {}

    def _as_files(self, row: list[Reading]) -> Files:
        widths = np.array([len(reading.volts) for reading in row])
        whole = np.flatnonzero((widths == np.median(widths)) & (widths > 0))
        if not len(whole) or len(whole) <= whole[-1] - whole[0]:
            self.warnings["A row with damaged readings was left out. Check the cable and `baud`."] = None
            return {}
        volts = np.array([row[at].volts for at in whole])
        ticks = np.array([row[at].tick for at in whole])
        column_kind = "gate" if volts.shape[1] == GATES else "pulse"
        columns = [f"{column_kind}_{number} (V)" for number in range(1, volts.shape[1] + 1)]
        formats = ["%.7g"] * len(columns)
        if np.isfinite(ticks).all():
            volts = np.column_stack((ticks, volts))
            columns = ["position", *columns]
            formats = ["%.15g", *formats]
        table = io.BytesIO()
        np.savetxt(table, volts, formats, ",", header=",".join(columns), comments="")
        self._row_count += 1
        name = f"{self._stem}-{self._row_count}.csv"
        lines = as_csv((name, position, self._label) for position in range(1, self._rivets_per_row + 1))
        return {name: table.getvalue(), LABEL_TABLE: lines.encode()}
