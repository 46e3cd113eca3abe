"""The sound around an alarm, as evidence."""

import io
import json
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from hw.source import Samples

BEFORE_S = 4.0
LONG_BEFORE_S = 13.0
# Coarse on purpose: it shows a band's rise, and little of speech.
_COLUMN_S = 0.05
_BANDS = 64
_RANGE_DB = 60.0
_PLOT_PX = (640, 256)
_LEFT_PX = 64
_BELOW_PX = 24
_TEXT_PX = 12
_COLOUR_RAMP = np.array([(0, 0, 0), (80, 20, 120), (185, 55, 120), (250, 135, 95), (255, 250, 190)])


class SoundClip(NamedTuple):
    """The seconds around an alarm, which are saved as a spectrogram and, where allowed, as sound."""

    samples: Samples
    rate_hz: int
    top_hz: float
    after_s: float  # how much of it follows the alarm

    def files(self, with_sound: bool) -> dict[str, bytes]:
        files = {".png": self._spectrogram()}
        if with_sound:
            sound = io.BytesIO()
            soundfile.write(sound, self.samples, self.rate_hz, "PCM_16", format="WAV")
            files[".wav"] = sound.getvalue()
            files[".json"] = json.dumps({"alarm_s": len(self.samples) / self.rate_hz - self.after_s}).encode()
        return files

    def _spectrogram(self) -> bytes:
        from PIL import Image, ImageDraw  # only the service draws, and the real-time process saves its memory

        width, height = _PLOT_PX
        duration_s = len(self.samples) / self.rate_hz
        picture = Image.new("RGB", (_LEFT_PX + width, height + _BELOW_PX))
        plot = Image.fromarray(self._colours()).resize(_PLOT_PX, Image.Resampling.NEAREST)
        picture.paste(plot, (_LEFT_PX, 0))
        pen = ImageDraw.Draw(picture)
        alarm_x = _LEFT_PX + round((width - 1) * (1 - self.after_s / duration_s))
        pen.line((alarm_x, 0, alarm_x, height))
        for share in (0, 0.5, 1):
            pen.text((2, round((height - _TEXT_PX) * (1 - share))), f"{share * self.top_hz / 1000:.1f} kHz")
        pen.text((_LEFT_PX, height + 6), f"{self.after_s - duration_s:.1f} s")
        pen.text((alarm_x - 28, height + 6), "alarm")
        file = io.BytesIO()
        picture.save(file, "PNG")
        return file.getvalue()

    def _colours(self) -> NDArray[np.uint8]:
        """(bands, columns, RGB), with the highest band first."""
        length = round(_COLUMN_S * self.rate_hz)
        bins = int(self.top_hz * _COLUMN_S)
        columns = np.pad(self.samples, (-len(self.samples) % length, 0)).reshape(-1, length)
        taper = np.hanning(length)
        # One column at a time: the allocator would keep the memory that one large FFT takes.
        power = np.array([np.abs(np.fft.rfft(column * taper)[1 : 1 + bins]) ** 2 for column in columns], np.float32)
        bands = [band.mean(axis=1) for band in np.array_split(power, min(_BANDS, bins), axis=1)]
        power_db = 10 * np.log10(np.array(bands[::-1]) + 1e-12)
        stops_db = power_db.max() + np.linspace(-_RANGE_DB, 0, len(_COLOUR_RAMP))
        channels = [np.interp(power_db, stops_db, ramp) for ramp in _COLOUR_RAMP.T]
        return np.stack(channels, axis=-1).astype(np.uint8)
