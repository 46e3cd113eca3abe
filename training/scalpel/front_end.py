"""Fits the scalpel's front end to the data: the rate, the band, and how soon a change can be detected."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edge_app.apps.scalpel.application import MIN_BINS, FrontEndSettings, Scalpel
from edge_app.config.loading import validate
from training.scalpel.settings import Settings
from training.sound.clips import Clip, cut_windows
from training.sound.data import usual_rate_hz, widest_band_hz
from training.sound.recordings import Recording
from training.sound.splitting import Split

_EMPTY_BAND_DB = 45.0  # this far below the strong bins there is only a codec's or a filter's floor
_FRAMES_PER_LABEL = 3000
_WANTED_SEPARATION = 3.3  # in standard deviations: one error in twenty


def plan_front_end(recordings: Sequence[Recording], settings: Settings) -> Scalpel:
    rate_hz = settings.rate_hz or usual_rate_hz(recordings)
    planned = {
        "rate_hz": rate_hz,
        "frame_samples": 2 ** round(math.log2(rate_hz * settings.frame_ms / 1000)),
        "hops_per_frame": settings.hops_per_frame,
        "steps": settings.steps,
        "top_hz": settings.top_hz or widest_band_hz(rate_hz),
        "features": settings.features,
    }
    return Scalpel(validate(FrontEndSettings, planned, f"the front end at {rate_hz} Hz").model_dump())


def tune_front_end(planned: Scalpel, training: Sequence[Clip], keep_band: bool) -> Scalpel:
    """Narrow the band to where there is sound, and centre the features."""
    settings = planned.settings.model_dump()
    frames, labels = _frames(planned, training)
    if not keep_band:
        shapes_db = planned.spectrum_db(frames)[:, : planned.settings.bins]
        typical_db = np.array([np.median(shapes_db[labels == label], axis=0) for label in np.unique(labels)])
        occupied = typical_db > np.percentile(typical_db, 90, axis=1, keepdims=True) - _EMPTY_BAND_DB
        top_bin = max(MIN_BINS, int(np.flatnonzero(occupied.any(axis=0))[-1]) + 1)
        bin_hz = planned.settings.rate_hz / planned.settings.frame_samples
        settings["top_hz"] = min(planned.settings.top_hz, math.ceil(top_bin * bin_hz))
    spectra_db = Scalpel(settings).spectrum_db(frames)
    centre_db = np.mean([spectra_db[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
    return Scalpel(
        settings | {"centre_db": centre_db.astype(float).round(2).tolist(), "raw_gain": 0.5 / float(frames.std())}
    )


def evidence_s(application: Scalpel, split: Split, at_least_s: float) -> NDArray[np.float64]:
    """For each pair of labels, how much sound it takes to tell them apart.

    Teaching a network to answer on less makes it guess. A linear classifier's error on single held-out
    frames gives the pair's separation, which grows with the root of the number of frames.
    """
    frames, labels = _frames(application, split.training)
    classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
    classifier.fit(application.spectrum_db(frames)[:, :-1], labels)
    frames, labels = _frames(application, split.validation)
    scores = classifier.decision_function(application.spectrum_db(frames)[:, :-1])
    if scores.ndim == 1:
        scores = np.stack((-scores, scores), axis=1)
    # wrong[a, b]: how often a frame of a looks more like b
    wrong = np.array([(scores[labels == a] > scores[labels == a][:, [a]]).mean(axis=0) for a in range(scores.shape[1])])
    separation = 2 * norm.isf(((wrong + wrong.T) / 2).clip(1e-4, 0.49))
    frame_s = application.settings.frame_samples / application.settings.rate_hz
    return np.maximum(
        at_least_s, (frame_s * (_WANTED_SEPARATION / separation) ** 2).clip(0, application.audio_spec.window_s)
    )


def _frames(application: Scalpel, clips: Sequence[Clip]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    length = application.settings.frame_samples
    return cut_windows(clips, length, length // 2, _FRAMES_PER_LABEL)
