"""The newest sound, as the console draws it: too coarse to be listened to."""

from typing import NamedTuple

import numpy as np

from edge_app.core.payloads import JsonObject
from hw.source import Samples

_WAVE_COLUMNS = 8
_BINS = 192
_BANDS = 8


class SoundView(NamedTuple):
    """The newest samples, which the service reduces to a waveform outline and a spectrum."""

    samples: Samples
    rate_hz: int
    top_hz: float
    level_db: float

    def render(self) -> JsonObject:
        length = round(_BINS * self.rate_hz / self.top_hz)
        samples = np.pad(self.samples, (max(0, length - len(self.samples)), 0))
        frames = samples[len(samples) % length :].reshape(-1, length)
        spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(length), norm="forward")
        power = np.zeros(_BINS)  # as shares of the mean square
        measured = (np.abs(spectra[:, 1 : 1 + _BINS]) ** 2).mean(axis=0) * 2 / np.mean(np.hanning(length) ** 2)
        power[: len(measured)] = measured
        columns = np.array_split(samples, _WAVE_COLUMNS)
        return {
            "kind": "sound",
            "wave": [[round(float(column.min()), 5), round(float(column.max()), 5)] for column in columns],
            "top_hz": self.top_hz,
            "level_db": self.level_db,
            "spectrum_db": (10 * np.log10(power + 1e-14)).round(1).tolist(),
            "bands_db": (10 * np.log10(power.reshape(_BANDS, -1).sum(axis=1) + 1e-14)).round(1).tolist(),
        }
