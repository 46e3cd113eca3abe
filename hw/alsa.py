"""Capture from a sound card through libasound."""

import errno
import re
import time
from dataclasses import dataclass

import numpy as np

from hw.errors import DeviceLostError, InputError
from hw.source import Samples, SoundBlock

# A long buffer adds no delay to capture, and rides out a stall of the reader.
_BUFFER_PERIODS = 32
_WIDTH_BYTES = {8: 1, 16: 2, 64: 8}  # by bits; the others take four, unless they are packed
_FORMAT_NAME = re.compile(r"(?P<kind>S|U|FLOAT)(?P<bits>\d*)(?:_(?P<packed>3)?(?P<order>LE|BE))?")


@dataclass(frozen=True)
class SampleFormat:
    """A linear PCM or floating-point layout, as ALSA names them: S16_LE, S24_3LE, FLOAT_LE."""

    kind: str
    bits: int
    width_bytes: int
    big_endian: bool

    @classmethod
    def named(cls, name: str) -> "SampleFormat | None":
        match = _FORMAT_NAME.fullmatch(name)
        if not match:
            return None
        bits = int(match["bits"] or 32)
        width_bytes = 3 if match["packed"] else _WIDTH_BYTES.get(bits, 4)
        return cls(match["kind"], bits, width_bytes, match["order"] == "BE")

    def decode(self, data: bytes) -> Samples:
        if self.kind == "FLOAT":
            byte_order = ">" if self.big_endian else "<"
            values = np.frombuffer(data, f"{byte_order}f{self.width_bytes}")
            return np.nan_to_num(values).clip(-1, 1).astype(np.float32)
        octets = np.frombuffer(data, np.uint8).reshape(-1, self.width_bytes)
        padded = np.zeros((len(octets), 4), np.uint8)
        padded[:, : self.width_bytes] = octets[:, ::-1] if self.big_endian else octets
        # Shifting up also drops the spare byte of 24-in-32, which some cards leave undefined.
        words = padded.view("<u4")[:, 0] << np.uint32(32 - self.bits)
        if self.kind == "U":
            words ^= np.uint32(1 << 31)
        return words.view(np.int32).astype(np.float32) / np.float32(2**31)


class AlsaSource:
    """Asks the card for what the model wants, and reports what the card granted instead.

    Read and close it on one thread: libasound does not allow a close during a read.
    """

    def __init__(self, device: str, rate_hz: int, period_s: float, channels: int, start_s: float) -> None:
        import alsaaudio

        self._name = f"alsa:{device}"
        self._error: type[Exception] = alsaaudio.ALSAAudioError
        try:
            self._pcm = alsaaudio.PCM(
                alsaaudio.PCM_CAPTURE,
                device=device,
                rate=rate_hz,
                channels=channels,
                format=alsaaudio.PCM_FORMAT_S16_LE,
                periodsize=round(period_s * rate_hz),
                periods=_BUFFER_PERIODS,
            )
        except self._error as error:
            raise DeviceLostError(f"{self._name}: {error}; `arecord -L` lists the cards") from error
        granted = self._pcm.info()
        self.rate_hz: int = granted["rate"]
        self.channels: int = granted["channels"]
        sample_format = SampleFormat.named(granted["format_name"])
        if sample_format is None:
            self.close()
            raise InputError(f"{self._name}: gives {granted['format_name']}, which is not PCM; use its plughw: name")
        if self.channels < channels:
            self.close()
            raise InputError(f"{self._name}: gives {self.channels} channels, so `channel` must be below that")
        self._format = sample_format
        self._origin_s = start_s
        self._frames = 0
        self._last_read_at_s = time.monotonic()
        self._after_gap = start_s > 0  # opened again after it was lost

    def read(self) -> SoundBlock:
        while True:
            try:
                frames, data = self._pcm.read()
            except self._error as error:
                raise DeviceLostError(f"{self._name}: {error}; check its cable") from error
            if frames > 0:
                break
            if frames == -errno.EPIPE:  # an overrun: pyalsaaudio has already restarted the stream
                self._after_gap = True
        now_s = time.monotonic()
        if self._after_gap and self._frames:
            # Count the lost sound, so that positions stay in step with the clock.
            self._origin_s += max(0.0, now_s - self._last_read_at_s - frames / self.rate_hz)
        samples = self._format.decode(data).reshape(-1, self.channels)
        block = SoundBlock(samples, self.rate_hz, self._origin_s + self._frames / self.rate_hz, self._after_gap)
        self._frames += frames
        self._last_read_at_s = now_s
        self._after_gap = False
        return block

    def close(self) -> None:
        self._pcm.close()
