"""What one frame of sound is described by: three prosodic features and three cepstra."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hw.source import Samples

PROSODIC = 3  # short-time energy, mean amplitude and zero-crossing rate
CEPSTRA = ("mfcc", "lfcc", "lpcc")
PRE_EMPHASIS = 0.97
_POWER_FLOOR = 1e-14
# White noise this far below the frame's own power keeps linear prediction solvable on a pure tone or a square
# wave, and hides whatever a codec left in an empty band.
_WHITE_SHARE = 1e-6

Values = NDArray[np.float32]


class Description(NamedTuple):
    """The features of some frames of sound, a row for each frame."""

    values: Values  # (..., PROSODIC + 3 * coefficients)
    bands_db: Values  # the linear filters' levels


class FrameAnalyser:
    """Computes the features of frames.

    It uses the band up to `top_hz` only, so it does not matter how a card or a resampler rolls off above that.
    """

    def __init__(self, rate_hz: int, frame_samples: int, top_hz: float, coefficients: int, lpc_order: int) -> None:
        self._coefficients = coefficients
        # Long enough that the autocorrelation does not wrap round.
        self.fft_samples = 1 << (frame_samples + lpc_order - 1).bit_length()
        self._taper = np.hamming(frame_samples).astype(np.float32)
        self._bins = int(top_hz * self.fft_samples / rate_hz) + 1
        hz = np.arange(self._bins) * rate_hz / self.fft_samples
        mel_edges_hz = 700 * ((1 + top_hz / 700) ** np.linspace(0, 1, coefficients + 2) - 1)
        linear_edges_hz = np.linspace(0, top_hz, coefficients + 2)
        filters = [_triangles(hz, mel_edges_hz), _triangles(hz, linear_edges_hz)]
        self._filters = np.hstack(filters).astype(np.float32)
        self._dct = _cosine_basis(coefficients)
        # Prediction takes the band for the whole spectrum, from 0 to pi.
        angles = np.linspace(0, np.pi, self._bins)
        weights = np.r_[0.5, np.ones(self._bins - 2), 0.5] / (self._bins - 1)
        phases = np.outer(angles, np.arange(max(lpc_order + 1, coefficients)))
        self._to_lags = (weights[:, None] * np.cos(phases))[:, : lpc_order + 1]
        self._toeplitz = np.abs(np.subtract.outer(np.arange(lpc_order), np.arange(lpc_order)))
        delays = phases[:, 1 : lpc_order + 1].T
        self._delays = np.hstack((np.cos(delays), np.sin(delays))).astype(np.float32)
        self._to_cepstrum = (weights[:, None] * np.cos(phases))[:, :coefficients].astype(np.float32)

    def describe(self, frames: Samples) -> Description:
        """`frames` is (count, frame_samples). Each frame's result depends on that frame alone."""
        emphasized = _emphasized(frames)
        power = self._power(emphasized)
        levels_db = 10 * np.log10(power @ self._filters + np.float32(_POWER_FLOOR))
        filter_cepstra = (levels_db.reshape(-1, self._coefficients) @ self._dct).reshape(len(frames), -1)
        values = np.concatenate((_prosody(emphasized), filter_cepstra, self._lpcc(power)), axis=1)
        return Description(values, levels_db[:, self._coefficients :])

    def _power(self, emphasized: Samples) -> Values:
        spectrum = np.fft.rfft(emphasized * self._taper, self.fft_samples, norm="ortho")[:, : self._bins]
        power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False)
        return power + (np.float32(_WHITE_SHARE) * power.mean(axis=1, keepdims=True) + np.float32(_POWER_FLOOR))

    def _lpcc(self, power: Values) -> Values:
        """The cepstrum of the all-pole model's log power. A few matrix calls are quicker than the two recursions."""
        lags = power @ self._to_lags
        predictor = np.linalg.solve(lags[:, self._toeplitz], lags[:, 1:, None])[..., 0]
        error = lags[:, :1] - (predictor * lags[:, 1:]).sum(axis=1, keepdims=True)
        response = predictor.astype(np.float32) @ self._delays
        inverse_power = (1 - response[:, : self._bins]) ** 2 + response[:, self._bins :] ** 2
        cepstrum = -np.log(inverse_power + np.float32(_POWER_FLOOR)) @ self._to_cepstrum
        cepstrum[:, :1] = np.log(np.maximum(error, _POWER_FLOOR))
        return cepstrum


def with_differences(values: Values) -> Values:
    """Follows each cepstral coefficient with its first and second difference.

    Frames are on the last axis but one, and the two oldest are dropped.
    """
    cepstra = values[..., PROSODIC:]
    first = cepstra[..., 1:, :] - cepstra[..., :-1, :]
    second = first[..., 1:, :] - first[..., :-1, :]
    stacked = np.stack((cepstra[..., 2:, :], first[..., 1:, :], second), axis=-1)
    return np.concatenate((values[..., 2:, :PROSODIC], stacked.reshape(*stacked.shape[:-2], -1)), axis=-1)


def _cosine_basis(size: int) -> Values:
    """The orthonormal DCT-II, from rows of bands to columns of coefficients."""
    basis = np.sqrt(2 / size) * np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(size)))
    basis[:, 0] /= np.sqrt(2)
    return basis.astype(np.float32)


def _emphasized(frames: Samples) -> Samples:
    """Removes the converter's offset and phases the low frequencies down: a furnace's roar would hide a leak."""
    centred = frames - frames.mean(axis=1, keepdims=True)
    centred[:, 1:] -= np.float32(PRE_EMPHASIS) * centred[:, :-1]
    centred[:, 0] *= np.float32(1 - PRE_EMPHASIS)
    return centred


def _prosody(frames: Samples) -> Values:
    """Energy and amplitude are in dB of full scale, since int8 could not span them otherwise."""
    length = frames.shape[1]
    is_negative = frames < 0
    energy = np.einsum("ij,ij->i", frames, frames) / length
    amplitude = np.abs(frames).mean(axis=1)
    crossings = (is_negative[:, 1:] != is_negative[:, :-1]).sum(axis=1, dtype=np.float32)
    levels_db = 10 * np.log10(np.array([energy, amplitude**2]) + np.float32(_POWER_FLOOR))
    return np.column_stack((*levels_db, crossings / length))


def _triangles(hz: NDArray[np.floating], edges_hz: NDArray[np.floating]) -> NDArray[np.float64]:
    """A column for each filter, rising from one edge to the next and falling to the third."""
    return np.column_stack([np.interp(hz, edges_hz[low : low + 3], (0, 1, 0)) for low in range(len(edges_hz) - 2)])
