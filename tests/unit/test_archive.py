"""Evidence on disk: its quota, its expiry, and damage to it."""

import os
import shutil
import time

import numpy as np
import pytest
import soundfile

from edge_app.apps.sound.clip import SoundClip
from edge_app.config.device import DeviceConfig
from edge_app.service.storage.archive import Archive, keep_newest
from tests.support.paths import RELEASED
from tests.support.stored_state import damage
from training.scalpel.simulator import RATE_HZ


def archive_in(folder):
    return Archive(
        DeviceConfig(device="d", state_dir=folder, trusted_keys=[], monitor=[{"name": "m", "source": "a:b"}])
    )


@pytest.mark.parametrize("behind_days", [60, 365, 3 * 365, 50 * 365])
def test_evidence_that_a_slow_clock_dated_is_kept_and_then_expires(tmp_path, behind_days):
    archive_in(tmp_path).keep("m", "e", {".wav": b"sound"})
    os.utime(tmp_path / "evidence/m/e.wav", (time.time() - behind_days * 86_400,) * 2)
    for _ in range(2):
        (archive := archive_in(tmp_path)).tend(time.monotonic() + 29 * 86_400)
        assert archive.evidence_of("e") == {"e.wav": b"sound"}
    archive.tend(time.monotonic() + 31 * 86_400)
    assert archive.evidence_of("e") == {}


def test_damaged_evidence_is_set_aside_and_counted_once(tmp_path):
    shutil.copytree(RELEASED / "device/state/evidence", tmp_path / "evidence", copy_function=shutil.copyfile)
    picture, sound = (min(tmp_path.glob(f"evidence/cut/*.{suffix}")) for suffix in ("png", "wav"))
    damage(picture, "flipped", np.random.default_rng(0))
    damage(sound, "cut", np.random.default_rng(0))
    for expected in (2, 0):
        archive = archive_in(tmp_path)
        assert sum(archive.check_some() for _ in range(20)) == expected
        assert list(archive.evidence_of(picture.stem)) == [f"{picture.stem}.json"]


def test_evidence_that_cannot_be_saved_is_ill_health_until_it_is_tried_again(tmp_path):
    (tmp_path / "evidence").touch()
    archive = archive_in(tmp_path)
    assert not archive.keep("m", "e", {".wav": b"sound"})
    for later_s, is_full in ((0, True), (61, False)):
        archive.tend(time.monotonic() + later_s)
        assert archive.is_full == is_full


def test_only_the_newest_maps_are_kept_though_the_clock_went_back(tmp_path):
    for age, name in enumerate("abcd"):
        (tmp_path / f"{name}.svg").touch()
        os.utime(tmp_path / f"{name}.svg", (100 - age, 100 - age))
    keep_newest([tmp_path / "d.csv", tmp_path / "d.svg"], 3)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "b", "d"]


def test_evidence_keeps_to_its_quota_and_expires_by_the_monotonic_clock(tmp_path):
    limits = {"quota_mb": 5, "keep_days": 1}
    monitors = [{"name": "m", "source": "alsa:x"}]
    config = DeviceConfig(device="d", state_dir=tmp_path, trusted_keys=[], monitor=monitors, evidence=limits)
    archive = Archive(config)
    noise = np.random.default_rng(0).normal(0, 0.1, 9 * RATE_HZ)
    clip = SoundClip(np.float32(noise), RATE_HZ, 16_000, 1.5)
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
