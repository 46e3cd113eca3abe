"""Records sound as the WAV files that `train` reads."""

import io

import numpy as np
import soundfile

from edge_app.apps.sound.application import SILENCE_RMS
from edge_app.apps.sound.input_stats import is_clipping
from edge_app.core.recorder import Files, Recorder
from hw.errors import InputError
from hw.source import Block, Samples, SoundBlock, full_scale_db, pick_channel

_FILE_S = 300.0
_JUDGED_S = 0.25
_QUIET_DB = -65.0
_METER_DB, _METER_CELLS = 70, 28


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
