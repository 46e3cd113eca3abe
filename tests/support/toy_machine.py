"""The sound of a made-up machine, and a real pipeline whose model knows faults by their tones."""

from unittest.mock import patch

import numpy as np
from scipy.signal import butter, sosfilt

from edge_app.apps.sound.application import AudioSpec, SoundApplication
from edge_app.apps.sound.window_front_end import WindowFrontEnd
from edge_app.core import applications, pipeline
from edge_app.core.label_judge import LabelJudge
from edge_app.core.plugin import Plugin
from firmware.bundle import MODEL, Bundle
from firmware.manifest import Q15_ONE, AlarmRule, Manifest

RATE_HZ = 8000
RMS = 0.02
_TONES_HZ = {"leak": 3300, "soot": 3500}  # by which the model names a sound


def _unit(sound):
    return sound / sound.std()


def tone(hz, seconds, level_db=0.0):
    return (
        RMS
        * 10 ** (level_db / 20)
        * np.sqrt(2)
        * np.sin(2 * np.pi * hz * np.arange(round(seconds * RATE_HZ)) / RATE_HZ)
    )


def filtered(sound, kind, hz, order=2):
    return sosfilt(butter(order, hz, kind, fs=RATE_HZ, output="sos"), sound)


class Machine:
    """Noise and three tones. No two stretches of it are alike."""

    def __init__(self, seed=0):
        self._rng = np.random.default_rng(seed)

    def noise(self, seconds):
        return self._rng.standard_normal(round(seconds * RATE_HZ))

    def work(self, seconds, speed=1.0):
        tones = sum(tone(hz * speed, seconds, -8) for hz in (173, 419, 887))
        return RMS * _unit(filtered(self.noise(seconds), "lowpass", 500, order=1)) + tones

    def hiss(self, seconds, level_db):
        return RMS * 10 ** (level_db / 20) * _unit(filtered(self.noise(seconds), "highpass", 1800))

    def knocks(self, seconds, per_s=4):
        ringing = np.exp(-(np.arange(round(seconds * RATE_HZ)) / RATE_HZ % (1 / per_s)) / 0.008)
        return 0.7 * RMS * _unit(self.noise(seconds) * ringing)

    def room(self, seconds):
        return RMS / 30 * _unit(filtered(self.noise(seconds), "bandpass", (800, 2500), order=1))

    def leak(self, seconds, level_db=-6.0, is_named=True):
        """Without its tone, the model takes it for work."""
        return self.work(seconds) + self.hiss(seconds, level_db) + is_named * tone(_TONES_HZ["leak"], seconds, level_db)

    def soot(self, seconds, swing=0.6, doubt=0.0):
        """With `doubt`, the model gives a leak that share of the score."""
        swell = np.exp(swing * np.sin(2 * np.pi * np.arange(round(seconds * RATE_HZ)) / RATE_HZ / 3))
        names = tone(_TONES_HZ["soot"], seconds, 0) + np.sqrt(doubt) * tone(_TONES_HZ["leak"], seconds, 0)
        return self.work(seconds) + self.hiss(seconds, 6) * swell + names


class _Toned(SoundApplication):
    starts_within_s = 1.0
    suppress_limit_s = 60.0
    audio_spec = AudioSpec(RATE_HZ, 3600, window_samples=1600, hop_samples=800)

    def __init__(self, settings):
        self.is_always_at_work = settings["is_always_at_work"]

    def features(self, raw):
        """The scores themselves."""
        power = np.abs(np.fft.rfft(raw[0], norm="forward")) ** 2
        named = [power[hz // 5] for hz in _TONES_HZ.values()]
        shares = np.array([0, *named]) / sum(named) if sum(named) > (RMS / 6) ** 2 else np.array([1, 0, 0])
        return ((Q15_ONE - 1) * shares).astype(np.int32)[None]

    def front_end(self, site):
        return WindowFrontEnd(self, site)

    def judge(self, manifest, site):
        return LabelJudge(manifest, self.hop_s, str)


class _TonedPlugin(Plugin):
    def application_type(self):
        return _Toned


class _Echo:
    def __init__(self, *_):
        self.scores_q15 = lambda features: features


def toned_pipeline(version="1", is_always_at_work=False, fault="leak"):
    manifest = Manifest(
        model_version=version,
        application="toned",
        data="simulated",
        labels=["work", fault, "soot"],
        normal=["work", "soot"],
        normal_for_s={"soot": 60},
        front_end={"is_always_at_work": is_always_at_work},
        hop_ms=100,
        alarm_rule=AlarmRule(alpha_q15=24000, on_q15=20000, off_q15=10000, hold_ms=300),
    )
    with patch.dict(applications.plugins(), toned=_TonedPlugin()), patch.object(pipeline, "Int8Model", _Echo):
        return pipeline.Pipeline(Bundle.create("toned", manifest, {MODEL: b""}))
