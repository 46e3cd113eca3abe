"""The boiler's front end, against librosa and SciPy."""

import librosa
import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz
from scipy.signal import freqz, lfilter

from edge_app.apps.boiler.cepstra import FrameAnalyser, with_differences
from edge_app.core.site import DEFAULT_SITE, Site
from hw.source import SoundBlock
from training.alarm_scoring import Span
from training.boiler.front_end import plan_front_end, tune_front_end
from training.boiler.settings import Settings
from training.sound.clips import Clip
from training.sound.recordings import Recording

COUNT = 32
ORDER = 16
MFCC, LFCC, LPCC = (slice(3 + index * COUNT, 3 + (index + 1) * COUNT) for index in range(3))


def ringing(samples, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, samples)
    return lfilter([1], [1, -1.1, 0.8, -0.2], noise).astype(np.float32)


def described(rate_hz, top_hz):
    """Twenty frames after pre-emphasis, the same tapered, and what the analyser makes of them."""
    length = rate_hz // 40
    frames = ringing(20 * length).reshape(20, length)
    frames -= frames.mean(axis=1, keepdims=True)
    emphasized = lfilter([1, -0.97], 1, np.hstack((frames[:, :1], frames)))[:, 1:]
    analyser = FrameAnalyser(rate_hz, length, top_hz, COUNT, ORDER)
    tapered = emphasized * librosa.filters.get_window("hamming", length, fftbins=False)
    return (
        emphasized,
        tapered,
        analyser.fft_samples,
        analyser.describe(frames + 0.25).values,
    )  # with a converter's offset


def power_of(tapered, fft_samples):
    padded = librosa.util.fix_length(tapered, size=fft_samples).ravel()
    spectra = librosa.stft(padded, n_fft=fft_samples, hop_length=fft_samples, window="boxcar", center=False)
    return np.abs(spectra) ** 2 / fft_samples


def boiler(rate_hz=16_000, seconds=9.0, **settings):
    recording = Recording(None, rate_hz, seconds, [Span(0, seconds, "a")], "")
    planned = plan_front_end([recording], Settings(**settings))
    return tune_front_end(planned, [Clip(ringing(3 * rate_hz), 0)], [0], gain_db=10)


BOILER = boiler(frames=40)


def test_energy_amplitude_and_zero_crossings():
    frames, _, _, values = described(16_000, 7200)
    framing = {"y": frames.ravel(), "frame_length": 400, "hop_length": 400, "center": False}
    np.testing.assert_allclose(values[:, 0], librosa.amplitude_to_db(librosa.feature.rms(**framing)[0]), atol=1e-3)
    np.testing.assert_allclose(values[:, 1], librosa.amplitude_to_db(np.abs(frames).mean(axis=1)), atol=1e-3)
    np.testing.assert_allclose(values[:, 2], librosa.feature.zero_crossing_rate(**framing)[0], atol=1e-6)


@pytest.mark.parametrize("rate_hz", [8000, 12_000, 16_000, 44_100])
def test_mfcc_and_lfcc(rate_hz):
    top_hz = 0.45 * rate_hz
    _, tapered, fft_samples, values = described(rate_hz, top_hz)
    mel = librosa.filters.mel(sr=rate_hz, n_fft=fft_samples, n_mels=COUNT, fmax=top_hz, htk=True, norm=None)
    width_hz = top_hz / (COUNT + 1)
    hz = librosa.fft_frequencies(sr=rate_hz, n_fft=fft_samples)
    linear = (1 - np.abs(hz / width_hz - np.arange(1, COUNT + 1)[:, None])).clip(0)
    for columns, filters in ((MFCC, mel), (LFCC, linear)):
        levels_db = librosa.power_to_db(filters @ power_of(tapered, fft_samples), top_db=None)
        np.testing.assert_allclose(values[:, columns], librosa.feature.mfcc(S=levels_db, n_mfcc=COUNT).T, atol=0.05)


@pytest.mark.parametrize("rate_hz", [12_000, 16_000])
def test_lpcc_is_the_cepstrum_of_the_autocorrelation_methods_model(rate_hz):
    _, tapered, fft_samples, values = described(rate_hz, rate_hz / 2)
    for frame, found in zip(tapered, values[:, LPCC], strict=True):
        lags = librosa.autocorrelate(frame, max_size=ORDER + 1) / fft_samples
        predictor = solve_toeplitz(lags[:-1], lags[1:])
        _, response = freqz(np.sqrt(lags[0] - predictor @ lags[1:]), [1, *-predictor], 4096, whole=True)
        np.testing.assert_allclose(found, np.fft.ifft(np.log(np.abs(response) ** 2)).real[:COUNT], atol=2e-3)


def test_differences_are_those_of_the_three_newest_frames():
    values = described(16_000, 7200)[3]
    stacked = with_differences(values)
    statics, first, second = stacked[:, 3:].reshape(18, -1, 3).transpose(2, 0, 1)
    assert np.array_equal(np.hstack((stacked[:, :3], statics)), values[2:])
    np.testing.assert_allclose(first, np.diff(values[1:, 3:], axis=0), atol=1e-4)
    centred = librosa.feature.delta(values[:, 3:], width=3, order=2, axis=0)
    np.testing.assert_allclose(second, centred[1:-1], atol=1e-3)


@given(
    st.sampled_from([0, 1e-30, 1e-6, 1, 1000]),
    st.one_of(st.floats(0, 8000), st.sampled_from([0, 4000, 8000])),
    st.booleans(),
    st.sampled_from([2, 16, 64]),
)
def test_silence_tones_clicks_and_clipping_stay_finite(gain, hz, is_click, order):
    wave = np.arange(400) == int(hz) % 400 if is_click else np.cos(2 * np.pi * hz / 16_000 * np.arange(400))
    frame = (gain * wave).clip(-1, 1).astype(np.float32)[None]
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        values = FrameAnalyser(16_000, 400, 7200, COUNT, order).describe(frame).values
    assert np.isfinite(values).all()
    assert np.abs(values[:, LPCC][:, 1:]).max() <= order  # as for any stable model


def windows(sound, sizes, application=BOILER, site=DEFAULT_SITE, rate_hz=16_000):
    front_end = application.front_end(site)
    found = []
    start = 0
    while start < len(sound):
        for size in sizes:
            found += front_end.push(SoundBlock(sound[start : start + size, None], rate_hz, start / rate_hz))
            start += size
    return found


@given(st.lists(st.integers(40, 9000), min_size=1, max_size=5), st.integers(0, 20))
def test_streaming_gives_trainings_features_however_the_sound_is_cut(sizes, turn):
    sound = ringing(20_000)
    site = Site()
    site._index = turn
    found = windows(sound, sizes, site=site)
    length = BOILER.audio_spec.window_samples
    ends = [round(window.at_s * 16_000) for window in found]
    assert ends == list(range(length + 320 * (turn % 10), 20_001, 3200))
    expected = BOILER.features([sound[end - length : end] for end in ends])
    assert np.abs(np.array([window.features for window in found], int) - expected).max() <= 1


def test_each_frame_is_described_once(monkeypatch):
    counts = []
    describe = FrameAnalyser.describe
    monkeypatch.setattr(FrameAnalyser, "describe", lambda self, x: (counts.append(len(x)), describe(self, x))[1])
    last = windows(ringing(48_000), [320])[-1]
    assert sum(counts) == round((last.at_s - 0.025) / 0.01) + 1


def test_a_card_at_another_rate_gives_the_same_features():
    sound = ringing(32_000)
    own, other = (
        np.array([window.features for window in windows(soxr.resample(sound, 16_000, hz), [960], rate_hz=hz)], int)
        for hz in (16_000, 48_000)
    )
    assert np.abs(own - other)[..., 3:].mean() < 0.3


def test_a_brief_break_is_bridged_and_a_long_silence_is_reported_and_forgotten():
    sound = ringing(80_000)
    sound[20_000:21_000] = 0
    sound[40_000:60_000] = 0.3
    found = windows(sound, [320])
    decided_s = np.array([window.at_s for window in found if window.features is not None])
    assert np.diff(decided_s[decided_s < 2.5]).max() == pytest.approx(0.4)
    assert {window.cause for window in found if 3.1 < window.at_s < 3.75} == {"stuck"}
    assert decided_s[decided_s > 2.5][0] >= 3.75 + BOILER.audio_spec.window_s - 0.025  # less a frame

    front_end = BOILER.front_end(DEFAULT_SITE)
    overrunning = [SoundBlock(ringing(1600, count)[:, None], 16_000, 0.11 * count, True) for count in range(20)]
    assert sum(len(front_end.push(block)) for block in overrunning) == 8


@pytest.mark.parametrize(("rate_hz", "seconds", "frames"), [(16_000, 9, 200), (22_050, 2, 195), (48_000, 1, 95)])
def test_the_data_sets_the_rate_and_short_clips_shorten_the_window(rate_hz, seconds, frames):
    application = boiler(rate_hz, seconds)
    assert (application.settings.rate_hz, application.settings.frames) == (rate_hz, frames)
    assert application.audio_spec.window_s < seconds
    assert 0.199 < application.hop_s <= 0.2
