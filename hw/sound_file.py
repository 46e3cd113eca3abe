"""Sound files, refused when libsndfile would quietly give less or other sound than was recorded."""

import os
import re
from pathlib import Path

import numpy as np
import soundfile

from hw.errors import InputError
from hw.source import Samples, SoundBlock

SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw"}
    | {".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".sph", ".wave"}
)

# libsndfile plays what is left of a cut file, and tells only in its log.
_SHORT_CHUNK = re.compile(r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.M)
_CUT_OGG = re.compile("without an End-Of-Stream flag|lacks an end-of-stream bit|Junk after the last page")
# Recorders that write to a pipe cannot know the length, and declare about 2 or 4 GiB.
_UNKNOWN_LENGTHS = (range(0x7FFF0000, 0x80000100), range(0xFFFF0000, 0x100000000))
_MAX_PEAK = 2.0**31  # floats may be scaled like integers. The power of larger ones overflows
_ARECORD_24_IN_32 = "24 bit samples in 32 bit containers"


class SoundFileSource:
    """Reads a file from start to end, `block_s` at a time."""

    def __init__(self, path: Path, block_s: float = 1.0) -> None:
        self.path = path
        if not path.is_file():
            problem = "a folder, not a file" if path.is_dir() else "no such file"
            raise InputError(f"{path}: {problem}")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path}: the file is empty; record it again or remove it")
        try:
            self._file = soundfile.SoundFile(os.fsencode(path))  # as bytes, since a name need not be UTF-8
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a .raw file has no header
            cause = getattr(error, "error_string", "it has no header").rstrip(".")
            raise InputError(f"{path}: not readable as sound ({cause}); export it as WAV or FLAC") from error
        self.rate_hz: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.frames: int = self._file.frames
        self._block_frames = max(1, round(block_s * self.rate_hz))
        self._position = 0
        log = self._file.extra_info
        # libsndfile takes what `arecord -f S24_LE` writes for 32-bit sound, which is 48 dB too quiet.
        self._padded_24 = _ARECORD_24_IN_32 in log and self._file.subtype == "PCM_32"
        if _log_shows_cut(log) or not self._reaches_its_end():
            self.close()
            raise InputError(f"{path}: truncated, it ends before its header says; copy or export it again")

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate_hz

    def read(self) -> SoundBlock | None:
        start = self._position
        samples = self._decode(self._block_frames)
        return SoundBlock(samples, self.rate_hz, start / self.rate_hz) if len(samples) else None

    def read_at(self, start: int, frames: int) -> Samples:
        """Fewer frames at the end of the file."""
        if start >= self.frames:
            return np.zeros((0, self.channels), np.float32)
        if start != self._position and self._file.seekable():
            try:
                self._position = self._file.seek(start)
            except soundfile.LibsndfileError as error:
                raise self._damaged(error) from error
        elif start < self._position:  # some telephone codecs can only be read from the start
            self.close()
            self._file = soundfile.SoundFile(os.fsencode(self.path))
            self._position = 0
        while self._position < start:
            skipped = self._decode(min(self._block_frames, start - self._position))
            if not len(skipped):
                break
        return self._decode(frames)

    def close(self) -> None:
        self._file.close()

    def _decode(self, frames: int) -> Samples:
        samples: Samples
        try:
            if self._padded_24:
                words = self._file.read(frames, dtype="int32", always_2d=True)
                samples = (words << 8).astype(np.float32) / 2**31
            else:
                samples = self._file.read(frames, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise self._damaged(error) from error
        flaw = sample_flaw(samples)
        if flaw:
            raise InputError(f"{self.path}: holds {flaw}; export it again")
        self._position += len(samples)
        return samples

    def _damaged(self, error: soundfile.LibsndfileError) -> InputError:
        return InputError(f"{self.path}: damaged ({error.error_string}); copy it again")

    def _reaches_its_end(self) -> bool:
        if not self.frames or not self._file.seekable():
            return True
        # An MP3's length is an estimate, so look a little before the end.
        near_end = int(self.frames * 0.97) if self._file.format == "MP3" else self.frames - 1
        try:
            self._file.seek(near_end)
            found = len(self._file.read(1)) == 1
            self._file.seek(0)
        except soundfile.LibsndfileError:
            return False
        return found


def sample_flaw(samples: Samples) -> str:
    """Describes samples that no microphone can have given. Empty if there are none."""
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        return "samples that are not numbers"
    return f"a sample of {peak:.0e}, where full scale is 1" if peak > _MAX_PEAK else ""


def _log_shows_cut(log: str) -> bool:
    if _CUT_OGG.search(log):
        return True
    for declared, present in _SHORT_CHUNK.findall(log):
        is_unknown = any(int(declared) in span for span in _UNKNOWN_LENGTHS)
        if int(declared) > int(present) + 1 and not is_unknown:
            return True
    return False
