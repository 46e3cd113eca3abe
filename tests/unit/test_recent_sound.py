"""The sound that a monitor keeps for evidence and for the live view."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.apps.sound.recent_sound import RecentSound
from edge_app.apps.sound.view import SoundView
from hw.source import SoundBlock


def test_a_tone_shows_in_its_band_at_its_level():
    tone = np.float32(0.1 * np.sqrt(2) * np.sin(2 * np.pi * 5000 * np.arange(4800) / 48_000))
    bands_db = SoundView(tone, 48_000, 16_000, 0).render()["bands_db"]
    assert (np.argmax(bands_db), max(bands_db)) == (2, pytest.approx(-20, abs=0.2))


def test_it_gives_back_what_it_was_given_and_keeps_seconds_only():
    recent_sound = RecentSound(channel=1)
    sound = np.arange(4000, dtype=np.float32).reshape(-1, 2)
    for at in range(0, 2000, 40):
        recent_sound.push(SoundBlock(sound[at : at + 40], 100, at / 100))
    np.testing.assert_equal(recent_sound.before(18.5, 125), sound[1725:1850, 1:])
    assert 1500 <= len(recent_sound.before(20, 2000)) <= 1800


@given(st.lists(st.integers(1, 2500), min_size=1, max_size=12))
def test_the_newest_fifteen_seconds_are_whole_however_they_came(lengths):
    recent_sound = RecentSound(channel=None)
    sound = np.arange(sum(lengths), dtype=np.float32)[:, None]
    end = 0
    for length in lengths:
        recent_sound.push(SoundBlock(sound[end : end + length], 100, end / 100))
        end += length
        np.testing.assert_equal(recent_sound.before(end / 100, 1500), sound[max(0, end - 1500) : end])
