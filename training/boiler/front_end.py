"""Fits the boiler's front end to the data: the rate, the window's length, and each feature's scale."""

from collections.abc import Sequence

import numpy as np

from edge_app.apps.boiler.application import CONTEXT_FRAMES, Boiler, FrontEndSettings
from edge_app.apps.boiler.cepstra import with_differences
from edge_app.config.loading import validate
from training.boiler.settings import LEAST_FRAMES, Settings
from training.sound.clips import Clip, cut_windows, groups_per_label
from training.sound.data import usual_rate_hz, widest_band_hz
from training.sound.recordings import Recording

_FRAME_MS = 25
_STEP_MS = 10
_FRAMES = 200
_WINDOWS_PER_LABEL = 30
_LEAST_SPREAD = 1e-3
_MOST_NORMAL_SHARE = 0.4
_MANY_GROUPS = 50
_WITH_MANY_SENSORS = {"colour_db": 0.5, "gain_db": 6.0, "splice_share": 0.25, "noise_share": 0.5, "epochs": 16}


def plan_front_end(recordings: Sequence[Recording], settings: Settings) -> Boiler:
    rate_hz = settings.rate_hz or usual_rate_hz(recordings)
    frame_samples = rate_hz * _FRAME_MS // 1000
    step_samples = rate_hz * _STEP_MS // 1000
    # Sets are often cut into clips of one or two seconds, which must hold a window and a block to spare.
    usual_samples = (_usual_span_s(recordings) - _STEP_MS / 1000) * rate_hz
    fitting = int(usual_samples - frame_samples) // step_samples + 1 - CONTEXT_FRAMES
    planned = {
        "rate_hz": rate_hz,
        "top_hz": settings.top_hz or widest_band_hz(rate_hz),
        "frame_samples": frame_samples,
        "step_samples": step_samples,
        "frames": settings.frames or int(np.clip(fitting, LEAST_FRAMES, _FRAMES)),
        **settings.model_dump(include={"hop_frames", "coefficients", "lpc_order"}),
    }
    return Boiler(validate(FrontEndSettings, planned, f"the front end at {rate_hz} Hz").model_dump())


def tune_front_end(planned: Boiler, training: Sequence[Clip], normal: Sequence[int], gain_db: float) -> Boiler:
    """Scale the features under the gains that training will draw, or they would leave the range of int8."""
    length = planned.audio_spec.window_samples
    windows, labels = cut_windows(training, length, length // 2, _WINDOWS_PER_LABEL)
    gains = 10 ** (np.random.default_rng(0).uniform(-gain_db, gain_db, len(windows)).astype(np.float32) / 20)
    described = [planned.describe(window * gain) for window, gain in zip(windows, gains, strict=True)]
    features = np.concatenate([with_differences(each.values) for each in described])
    bands_db = np.array([each.bands_db.mean(axis=0) for each in described])
    measured = {
        "centre": features.mean(axis=0, dtype=float),
        "spread": features.std(axis=0, dtype=float).clip(_LEAST_SPREAD),
        "normal_db": bands_db[np.isin(labels, normal)].mean(axis=0, dtype=float),
    }
    return Boiler(planned.settings.model_dump() | {key: row.round(5).tolist() for key, row in measured.items()})


def suited_settings(training: Sequence[Clip], normal: Sequence[int]) -> dict[str, float]:
    """Augmentation stands in for sensors that were not recorded. Where there are many, it only blurs small leaks."""
    normal_samples = sum(len(clip.samples) for clip in training if clip.label in normal)
    normal_share = normal_samples / sum(len(clip.samples) for clip in training)
    settings = {"least_normal_share": round(min(_MOST_NORMAL_SHARE, normal_share), 2)}
    if min(groups_per_label(training).values()) >= _MANY_GROUPS:
        settings |= _WITH_MANY_SENSORS
    return settings


def _usual_span_s(recordings: Sequence[Recording]) -> float:
    """No recording is shorter, and every label has half of its sound in spans that long."""
    least_s = min(recording.duration_s for recording in recordings)
    spans = [span for recording in recordings for span in recording.spans]
    for label in {span.label for span in spans}:
        lengths_s = np.sort([span.end_s - span.start_s for span in spans if span.label == label])
        least_s = min(least_s, lengths_s[np.searchsorted(lengths_s.cumsum(), lengths_s.sum() / 2)])
    return least_s
