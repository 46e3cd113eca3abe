"""An eddy-current instrument that prints a line for each probe position on a serial port."""

import time

import serial

from hw.errors import DeviceLostError, InputError
from hw.scan_block import Reading, ScanBlock
from hw.scan_file import BLOCK_S
from hw.scan_lines import DAMAGED, ScanParser, Unit

MAX_LINE_BYTES = 256 << 10


class SerialSource:
    """Reads the instrument's port. When nothing comes, as between rows, it delivers an empty block."""

    def __init__(self, path: str, baud: int, unit: Unit, start_s: float) -> None:
        self._path = path
        try:
            # Two readers would each get half of the lines.
            self._port = serial.Serial(path, baud, timeout=BLOCK_S, exclusive=True)
        except OSError as error:
            raise DeviceLostError(
                f"{path}: {error.strerror or error}; check the cable and the dialout group"
            ) from error
        except ValueError as error:
            raise InputError(f"{path}: does not run at {baud} baud; set `baud` to the instrument's") from error
        self._parser = ScanParser(unit)
        self._partial_line = b""
        self._origin_s = time.monotonic() - start_s
        self._after_gap = start_s > 0

    def read(self) -> ScanBlock:
        readings: list[Reading] = []
        deadline_s = time.monotonic() + BLOCK_S
        while not readings and time.monotonic() < deadline_s:
            try:
                received = self._port.read(1)
                received += self._port.read(self._port.in_waiting)
            except OSError as error:
                raise DeviceLostError(f"{self._path}: cannot be read ({error})") from error
            *lines, self._partial_line = (self._partial_line + received.replace(b"\r", b"\n")).split(b"\n")
            for line in lines:
                reading = self._reading(line) if line else None
                if reading:
                    readings.append(reading)
            if len(self._partial_line) > MAX_LINE_BYTES:
                self._partial_line = b""
                readings.append(DAMAGED)
        after_gap = self._after_gap
        self._after_gap = False
        return ScanBlock(time.monotonic() - self._origin_s, readings, after_gap=after_gap)

    def close(self) -> None:
        self._port.close()

    def _reading(self, line: bytes) -> Reading | None:
        try:
            parsed = self._parser.parse(line.decode("utf-8-sig", "replace"))
        except InputError:  # noise can make a line look like anything, and the next may be whole
            return DAMAGED
        if parsed:
            return parsed.reading
        # Text amid a row is a reading that noise has garbled. At a row's ends it does no harm.
        return DAMAGED if line.strip() else None
