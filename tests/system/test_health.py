"""Each way of going deaf is noticed by name within two seconds, and none clears an alarm."""

import os
import time

import cv2
import numpy as np
import pytest
import soundfile

from edge_app.apps.sound.clip import SoundClip
from edge_app.apps.sound.recent_sound import RecentSound
from edge_app.apps.vision.input_stats import input_stats_of
from edge_app.config.device import DeviceConfig
from edge_app.core.health import Recurrence
from edge_app.core.monitor import Monitor
from edge_app.service.storage.archive import Archive
from hw.source import SoundBlock
from training.scalpel.simulator import RATE_HZ, record

RNG = np.random.default_rng(0)
TIME_S = np.arange(3 * RATE_HZ) / RATE_HZ
NOISE = RNG.standard_normal(len(TIME_S))


def sound_of(*plan):
    return record(np.random.default_rng(11), plan)[0]


FAULTS = {
    "silence": ("failure", 0 * NOISE),
    "stuck": ("failure", 0 * NOISE + 0.4),
    "hiss": ("failure", 3e-4 * NOISE + 1e-3 * np.sin(2 * np.pi * 50 * TIME_S)),
    "looped": ("failure", np.resize(sound_of(("stable", 0.02)), len(NOISE))),
    "hum": ("out_of_spec", 1e-4 * NOISE + sum(0.02 / n * np.sin(2 * np.pi * 59.9 * n * TIME_S) for n in range(1, 99))),
    "clipping": ("out_of_spec", (300 * sound_of(("stable", 3))).clip(-1, 1)),
    "unfamiliar": (
        "out_of_spec",
        1e-4 * NOISE + sum(0.03 * np.sin(2 * np.pi * hz * TIME_S) for hz in (900, 3100, 11_000)),
    ),
}


def play(monitor, *sounds, lose_every=0):
    sound, start_s = np.concatenate(sounds).astype(np.float32)[:, None], monitor.at_s
    blocks = [
        SoundBlock(sound[at : at + 2560], RATE_HZ, start_s + at / RATE_HZ, bool(lose_every and count % lose_every == 0))
        for count, at in enumerate(range(0, len(sound), 2560), 1)
    ]
    return [event for step in monitor.feed(blocks) for event in step.events]


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_within_two_seconds_and_ends_by_itself(bundle, cause):
    monitor, (status, sound) = Monitor(bundle), FAULTS[cause]
    (event,) = [event for event in play(monitor, sound_of(("stable", 1)), sound) if event.kind == "health"]
    assert (event.status, event.cause) == (status, cause)
    assert event.at_s <= 3
    assert monitor.state()["alarm"] in ("unknown", "active")
    play(monitor, sound_of(("stable", 4)))
    assert (monitor.state()["health"], monitor.state()["alarm"]) == ("ok", "normal")


@pytest.mark.parametrize("cause", FAULTS)
def test_no_fault_clears_a_standing_alarm(bundle, cause):
    monitor = Monitor(bundle)
    events = play(monitor, sound_of(("stable", 1), ("too_fast", 0.55)), FAULTS[cause][1])
    assert "clear" not in [event.kind for event in events]
    assert monitor.state()["alarm"] == "active"
    assert "clear" in [event.kind for event in play(monitor, sound_of(("stable", 4)))]


def test_repeated_overruns_are_reported_though_decisions_come(bundle):
    events = play(Monitor(bundle), sound_of(("stable", 3)), lose_every=10)
    assert [(event.status, event.cause) for event in events] == [("out_of_spec", "overruns")]


def test_a_cut_through_every_state_raises_no_health_event(bundle):
    sound = sound_of(("idle", 3), ("stable", 3), ("too_fast", 3), ("too_slow", 3), ("stable", 3), ("idle", 3))
    assert [event.kind for event in play(Monitor(bundle), sound)] == ["alarm", "alarm", "clear"]


def test_standby_raises_nothing_for_a_machine_that_is_off_but_still_watches_the_sensor(bundle):
    monitor = Monitor(bundle)
    play(monitor, sound_of(("stable", 0.5), ("too_fast", 0.5)))
    assert [event.kind for event in monitor.set_standby(True, "test")] == ["standby"]
    events = play(monitor, FAULTS["silence"][1], FAULTS["hiss"][1], sound_of(("too_slow", 1)))
    assert [event.kind for event in events] == ["clear"]
    assert [monitor.state()[key] for key in ("alarm", "alarm_state", "health")] == ["standby", "returned", "ok"]
    assert [event.cause for event in play(monitor, FAULTS["stuck"][1], sound_of(("idle", 2)))] == ["stuck", "recovered"]
    monitor.set_standby(False, "test")
    assert [event.kind for event in play(monitor, sound_of(("stable", 0.5), ("too_fast", 0.5)))] == ["alarm"]


def test_a_recurrence_needs_several_times_close_together():
    lateness = Recurrence(times=3, within_s=1, over_after_s=5)
    held = []
    for now_s in (0, 2, 4, 4.4, 4.8):
        lateness.happened(now_s)
        held.append(lateness.holds(now_s))
    assert [*held, lateness.holds(9.7), lateness.holds(9.9)] == [False, False, False, False, True, True, False]


def test_a_lens_that_shows_only_a_glow_is_covered():
    glow = np.linspace(40, 120, 240)[:, None] + RNG.normal(0, 2, (240, 320))
    stones = cv2.resize(RNG.uniform(20, 40, (24, 32)), (320, 240))
    assert [input_stats_of(picture.astype(np.uint8)).flaw for picture in (glow, stones)] == ["covered", ""]


def test_the_tape_gives_back_what_it_heard_and_keeps_seconds_only():
    recent_sound, sound = RecentSound(channel=1), np.arange(4000, dtype=np.float32).reshape(-1, 2)
    for at in range(0, 2000, 40):
        recent_sound.push(SoundBlock(sound[at : at + 40], 100, at / 100))
    np.testing.assert_equal(recent_sound.before(18.5, 125), sound[1725:1850, 1:])
    assert 700 <= len(recent_sound.before(20, 2000)) <= 800


def test_evidence_keeps_to_its_quota_and_expires_by_the_monotonic_clock(tmp_path):
    limits = {"quota_mb": 5, "keep_days": 1}
    monitors = [{"name": "m", "source": "alsa:x"}]
    config = DeviceConfig(device="d", state_dir=tmp_path, trusted_keys=[], monitor=monitors, evidence=limits)
    archive, clip = Archive(config), SoundClip(np.float32(0.1 * np.tile(NOISE, 3)), RATE_HZ, 16_000, 1.5)
    for number in range(8):
        archive.keep("m", f"e{number}", clip.files(with_sound=True))
    assert 4e6 < sum(path.stat().st_size for path in tmp_path.rglob("*.*")) <= 5e6
    assert (archive.evidence_of("e0"), sorted(archive.evidence_of("e7"))) == ({}, ["e7.json", "e7.png", "e7.wav"])
    assert soundfile.info(tmp_path / "evidence/m/e7.wav").duration == 9
    for path in tmp_path.rglob("e6.*"):
        os.utime(path, (time.time() - 90_000,) * 2)
    archive = Archive(config)
    archive.tend(time.monotonic())
    assert (bool(archive.evidence_of("e6")), bool(archive.evidence_of("e5"))) == (False, True)
    archive.tend(time.monotonic() + 90_000)
    assert list(tmp_path.rglob("*.*")) == []
