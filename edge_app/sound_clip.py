"""The sound around an alarm, as evidence."""

import io
import json
from typing import NamedTuple

import cv2
import numpy as np
import soundfile

from hw.source import Samples

BEFORE_S = 4.0
# Coarse on purpose: it shows a band's rise, and little of speech.
_COLUMN_S, _BANDS = 0.05, 64
_RANGE_DB = 60.0
_PLOT_PX = (640, 256)
_LEFT_PX, _BELOW_PX = 64, 24
_WHITE = (255, 255, 255)


class SoundClip(NamedTuple):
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
        length = round(_COLUMN_S * self.rate_hz)
        samples = np.pad(self.samples, (-len(self.samples) % length, 0))
        spectra = np.fft.rfft(samples.reshape(-1, length) * np.hanning(length))[:, 1 : 1 + int(self.top_hz * _COLUMN_S)]
        power = cv2.resize(np.abs(spectra).T ** 2, (len(spectra), _BANDS), interpolation=cv2.INTER_AREA)
        power_db = 10 * np.log10(power[::-1] + 1e-12)
        shades = (255 * (1 + (power_db - power_db.max()) / _RANGE_DB)).clip(0, 255).astype(np.uint8)
        plot = cv2.applyColorMap(cv2.resize(shades, _PLOT_PX, interpolation=cv2.INTER_NEAREST), cv2.COLORMAP_MAGMA)
        picture = cv2.copyMakeBorder(plot, 0, _BELOW_PX, _LEFT_PX, 0, cv2.BORDER_CONSTANT)
        (width, height), duration_s = _PLOT_PX, len(samples) / self.rate_hz
        alarm_x = _LEFT_PX + round((width - 1) * (1 - self.after_s / duration_s))
        cv2.line(picture, (alarm_x, 0), (alarm_x, height), _WHITE)
        captions = [
            (f"{share * self.top_hz / 1000:.1f} kHz", 2, max(12, round(height * (1 - share)))) for share in (0, 0.5, 1)
        ]
        captions += [
            (f"{self.after_s - duration_s:.1f} s", _LEFT_PX, height + 17),
            ("alarm", alarm_x - 36, height + 17),
        ]
        for text, x, y in captions:
            cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.4, _WHITE, 1, cv2.LINE_AA)
        return cv2.imencode(".png", picture)[1].tobytes()
