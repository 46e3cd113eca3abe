"""Records sound as the WAV files that `train` reads."""

import io

import numpy as np
import soundfile

from edge_app.apps.sound.input_stats import is_clipping
from edge_app.apps.sound.silence import SILENCE_RMS
from edge_app.core.recorder import Files, Recorder
from hw.errors import InputError
from hw.source import Block, Samples, SoundBlock, full_scale_db, pick_channel

_FILE_S = 300.0
_METER_PERIOD_S = 0.25
_QUIET_DB = -65.0
_METER_DB = 70
_METER_CELLS = 28


class SoundRecorder(Recorder):
    """Records the monitor's channel at the card's rate. Lost sound starts a new file, so that none has a gap."""

    def __init__(self, stem: str, channel: int | None) -> None:
        self._stem = stem
        self._channel = channel
        self._pieces: list[Samples] = []
        self._unmetered: list[Samples] = []
        self._rate_hz = 0
        self._file_count = 0
        self._start_s = 0.0
        self._end_s = 0.0
        self.meter = ""
        self.warnings = {}
        self.size_bytes = 0

    def take(self, block: Block) -> Files:
        assert isinstance(block, SoundBlock)
        has_gap = block.after_gap or block.rate_hz != self._rate_hz or abs(block.start_s - self._end_s) > 0.001
        if has_gap and self._pieces:
            self.warnings["Some sound was lost, so the recording is in several files. Check the board's load."] = None
        files: Files = {}
        if has_gap or block.start_s - self._start_s >= _FILE_S:
            files = self.finish()
        if not self._pieces:
            self._start_s = block.start_s
        self._rate_hz = block.rate_hz
        self._end_s = block.end_s
        if (self._channel or 0) >= block.samples.shape[1]:
            raise InputError(f"the source has {block.samples.shape[1]} channels, so `channel` must be below that")
        self._pieces.append(pick_channel(block.samples, self._channel).copy())
        self.size_bytes += 3 * len(block.samples)
        if self._channel is None:
            self._unmetered.append(block.samples)
        else:
            self._unmetered.append(self._pieces[-1][:, None])
        if sum(map(len, self._unmetered)) >= _METER_PERIOD_S * self._rate_hz:
            self._update_meter(np.concatenate(self._unmetered))
            self._unmetered = []
        return files

    def finish(self) -> Files:
        pieces = self._pieces
        self._pieces = []
        self._unmetered = []
        self.size_bytes = 0
        # `train` would refuse a file that is very short or silent.
        if sum(map(len, pieces)) < max(1, self._rate_hz // 2):
            return {}
        samples = np.concatenate(pieces)
        if samples.std() < SILENCE_RMS:
            self.warnings["A silent file was not saved."] = None
            return {}
        file = io.BytesIO()
        soundfile.write(file, samples, self._rate_hz, "PCM_24", format="WAV")
        self._file_count += 1
        return {f"{self._stem}-{self._file_count}.wav": file.getvalue()}

    def _update_meter(self, samples: Samples) -> None:
        rms = float(pick_channel(samples, None).std())
        level_db = full_scale_db(rms)
        trouble = ""
        if is_clipping(samples):
            trouble = "Clipping: lower the gain, or move the microphone away."
        elif rms < SILENCE_RMS:
            trouble = "Silence: check that the microphone is connected and not muted."
        elif level_db < _QUIET_DB:
            trouble = "Very quiet: raise the gain, or move the microphone nearer."
        if trouble:
            self.warnings[trouble] = None
        filled = int(np.clip(round(_METER_CELLS * (1 + level_db / _METER_DB)), 0, _METER_CELLS))
        bar = "#" * filled
        headline = trouble.partition(":")[0].upper()
        self.meter = f"[{bar:{_METER_CELLS}}] {level_db:6.1f} dBFS {headline}"
