"""The scalpel's front end."""

from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import periodogram

from edge_app.apps.scalpel.application import Scalpel
from edge_app.apps.sound.resample import PASSBAND, Resampler
from edge_app.core.site import DEFAULT_SITE
from hw.errors import InputError
from hw.source import SoundBlock

RATE_HZ = 51_200
SETTINGS = {"rate_hz": RATE_HZ, "frame_samples": 1024, "hops_per_frame": 4, "steps": 10, "top_hz": 16_000}
SOUND = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
chunkings = st.lists(st.integers(0, len(SOUND)), max_size=40).map(lambda cuts: [0, *sorted(cuts), len(SOUND)])


def stream(application, sound, edges, rate_hz=RATE_HZ):
    front_end = application.front_end(DEFAULT_SITE)
    blocks = [SoundBlock(sound[start:end, None], rate_hz, start / rate_hz) for start, end in pairwise(edges)]
    return [window for block in blocks for window in front_end.push(block)]


@given(chunkings, st.sampled_from(["spectrum", "raw"]))
def test_streamed_features_equal_training_features_under_any_chunking(edges, features):
    application = Scalpel(SETTINGS | {"features": features})
    ends = range(10_240, len(SOUND) + 1, 256)
    windows = stream(application, SOUND, edges)
    assert [window.at_s for window in windows] == [end / RATE_HZ for end in ends]
    trained_on = application.features(np.stack([SOUND[end - 10_240 : end] for end in ends]))
    np.testing.assert_allclose([window.features for window in windows], trained_on, atol=1e-4)


@given(chunkings, st.sampled_from([44_100, 48_000, 44_101]))
def test_chunking_does_not_change_resampled_features(edges, rate_hz):
    whole, cut_up = (stream(Scalpel(SETTINGS), SOUND, each, rate_hz) for each in ([0, len(SOUND)], edges))
    assert [window.at_s for window in cut_up] == [window.at_s for window in whole]
    np.testing.assert_array_equal([window.features for window in cut_up], [window.features for window in whole])


def test_each_frame_is_computed_once(monkeypatch):
    application = Scalpel(SETTINGS)
    shapes = []
    compute = application.frame_features
    monkeypatch.setattr(application, "frame_features", lambda frame: shapes.append(frame.shape) or compute(frame))
    stream(application, SOUND, [0, len(SOUND)])
    assert shapes == [(1024,)] * ((len(SOUND) - 1024) // 256 + 1)


def test_the_spectrum_is_a_hamming_periodogram():
    features = Scalpel(SETTINGS).spectrum_db(SOUND[:1024])
    expected_db = 10 * np.log10(periodogram(SOUND[:1024], window=np.hamming(1024))[1][1:321] / 2)
    np.testing.assert_allclose(features[:320] + features[-1], expected_db, atol=0.01)


def test_gain_changes_only_the_level():
    loud, quiet = (Scalpel(SETTINGS).spectrum_db(SOUND[:1024] * gain) for gain in (1, 0.1))
    np.testing.assert_allclose(loud - quiet, [0] * (len(loud) - 1) + [20], atol=0.01)


def test_a_gap_restarts_the_window():
    application = Scalpel(SETTINGS)
    front_end = application.front_end(DEFAULT_SITE)
    assert front_end.push(SoundBlock(SOUND[::-1, None], RATE_HZ, 0.0))
    assert front_end.push(SoundBlock(SOUND[:10_239, None], RATE_HZ, 5.0, after_gap=True)) == []
    (window,) = front_end.push(SoundBlock(SOUND[10_239:10_240, None], RATE_HZ, 5.2))
    assert window.at_s == pytest.approx(5.2)
    np.testing.assert_allclose(window.features, application.features(SOUND[None, :10_240])[0], atol=1e-4)


@pytest.mark.parametrize("level", [0.0, 0.7])
def test_silence_and_a_stuck_value_are_not_judged(level):
    windows = stream(Scalpel(SETTINGS), np.full(12_000, level, np.float32), [0, 12_000])
    assert {(window.features, window.cause) for window in windows} == {(None, "stuck" if level else "silence")}


def test_a_rate_too_low_for_the_band_is_refused():
    with pytest.raises(InputError, match="32000 Hz is too low"):
        stream(Scalpel(SETTINGS), SOUND, [0, 100], 32_000)


@pytest.mark.parametrize(
    ("from_hz", "to_hz"), [(44_100, 51_200), (48_000, 51_200), (48_000, 16_000), (192_000, 44_100)]
)
def test_the_resampler_agrees_with_soxr_and_holds_little_back(from_hz, to_hz):
    time_s = np.arange(from_hz // 4) / from_hz
    tones_hz = [100, 0.2 * min(from_hz, to_hz), PASSBAND * min(from_hz, to_hz)]
    if from_hz > to_hz:
        tones_hz.append(0.6 * to_hz)  # would fold back into the band
    sound = sum(0.2 * np.sin(2 * np.pi * hz * time_s) for hz in tones_hz).astype(np.float32)
    ours = Resampler(from_hz, to_hz).push(sound)
    theirs = soxr.resample(sound, from_hz, to_hz)
    assert 0 <= len(theirs) - len(ours) <= 30
    np.testing.assert_allclose(ours[200:-200], theirs[200 : len(ours) - 200], atol=1e-3)
