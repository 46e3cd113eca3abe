"""A clip's length, level, clipping and fingerprint, found in one pass over its samples."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from edge_app.apps.sound.input_stats import is_clipping
from hw.source import Samples
from training.sound.disk import Sound, pieces

_PIECE_S = 30
_PEAK_S = 0.02
_HASH_FACTORS = np.random.default_rng(0).integers(2**64, size=6, dtype=np.uint64)  # one for each gap of a landmark

Landmarks = NDArray[np.uint64]


class ClipStats(NamedTuple):
    """What the data checks need to know of a clip."""

    length: int
    rms: float
    is_clipping: bool
    landmarks: Landmarks


def clip_stats(sound: Sound, rate_hz: int) -> ClipStats:
    length = 0
    energy = 0.0
    has_clipping = False
    landmarks = [np.zeros(0, np.uint64)]
    for piece in pieces(sound, _PIECE_S * rate_hz):
        length += len(piece)
        energy += len(piece) * float(piece.var())
        has_clipping = has_clipping or any(map(is_clipping, pieces(piece, rate_hz)))
        landmarks.append(_landmarks(piece, rate_hz))
    return ClipStats(length, (energy / max(1, length)) ** 0.5, has_clipping, np.concatenate(landmarks))


def _landmarks(samples: Samples, rate_hz: int) -> Landmarks:
    """Hashes of the gaps between successive peaks, which a copy keeps through trimming and another gain or depth."""
    peaks = np.flatnonzero(samples == maximum_filter1d(samples, round(2 * _PEAK_S * rate_hz)))
    gaps = np.diff(peaks).astype(np.uint64)
    gaps = gaps[gaps >= _PEAK_S * rate_hz]  # a flat top is one peak
    return (
        sliding_window_view(gaps, len(_HASH_FACTORS)) @ _HASH_FACTORS if len(gaps) >= len(_HASH_FACTORS) else gaps[:0]
    )
