"""From sound recordings to training windows."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from edge_app.apps.sound.application import AudioSpec
from hw.errors import InputError
from training.request import TrainingRequest
from training.run import Source
from training.scalpel import simulator
from training.scalpel.front_end import evidence_s
from training.scalpel.recipe import ScalpelRecipe
from training.scalpel.settings import Settings
from training.sound.augment import Augmentation, Mixer
from training.sound.clips import Clip
from training.sound.data import prepare
from training.sound.sampler import MixSources
from training.sound.splitting import split_clips
from training.sound.synthesis import shaped_noise

AUDIO_SPEC = AudioSpec(rate_hz=8000, top_hz=3000, window_samples=1600, hop_samples=40)
RIPPLE = np.resize(np.float32([0.99, 1.01]), 80_000)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("abcde"), st.integers(50, 400)), min_size=1),
    st.integers(0, 9),
)
def test_validation_shares_no_recording_or_else_keeps_a_gap(layout, seed):
    # Each sample holds its own position, with a wide space between clips.
    clips = [Clip(1000 * at + np.arange(size), label, group) for at, (label, group, size) in enumerate(layout)]
    split = split_clips(clips, 10, np.random.default_rng(seed))
    for side in (split.training, split.validation):
        assert {clip.label for clip in side} == {clip.label for clip in clips}
    trained, held = (np.concatenate([clip.samples for clip in side]) for side in (split.training, split.validation))
    assert not np.isin(held[:, None] + np.arange(-10, 11), trained).any()
    held_groups = {clip.group for clip in split.validation if clip.label not in split.by_time}
    assert not held_groups & {clip.group for clip in split.training}


def windows(evidence, **settings):
    """From a label that is about +1 and has most of the sound, and one that is about -1."""
    clips = [Clip(RIPPLE, 0, "a"), Clip(-RIPPLE[:2000], 1, "b")]
    sources = MixSources(clips, [0], [], np.full((2, 2), evidence))
    return Mixer(sources, AUDIO_SPEC, Augmentation(noise_share=0, **settings), np.random.default_rng(0)).windows(1000)


def test_classes_are_balanced_and_a_splice_takes_its_newest_label():
    sounds, labels = windows(0.016)
    assert labels.mean() == pytest.approx(0.5, abs=0.05)
    assert ((sounds[:, -90:] < 0) == labels[:, None]).all()
    assert np.mean(sounds[:, 0] * sounds[:, -1] < 0) == pytest.approx(0.37, abs=0.05)
    assert np.ptp(20 * np.log10(np.abs(sounds[:, -1]))) == pytest.approx(24, abs=1)


@pytest.mark.parametrize(("evidence", "settings"), [(0.15, {}), (0.016, {"splice_share": 0})])
def test_nothing_is_spliced_for_close_classes_or_when_switched_off(evidence, settings):
    sounds, _ = windows(evidence, **settings)
    assert np.allclose(sounds[:, 0], sounds[:, -1], rtol=0.03)


def write_classes(folder, rate_hz, cutoff_hz, **peaks):
    rng = np.random.default_rng(0)
    for label, (at_hz, height) in peaks.items():
        (folder / label).mkdir()

        def gain(hz, at_hz=at_hz, height=height):
            return (hz < cutoff_hz) * (1 + height * (abs(hz - at_hz) < 300))

        soundfile.write(folder / label / "a.wav", 0.1 * shaped_noise(rng, 6 * rate_hz, rate_hz, gain), rate_hz)


def test_the_data_sets_the_rate_and_how_fast_a_change_can_be_told(tmp_path):
    write_classes(tmp_path, 16_000, 8000, stable=(1000, 0), close=(1000, 0.15), far=(3000, 9))
    data = prepare(
        TrainingRequest([Source(path=tmp_path)]),
        ScalpelRecipe().front_end_planner(Settings()),
        simulator.NORMAL,
        np.random.default_rng(0),
    )
    assert (data.application.audio_spec.rate_hz, data.simulated, data.split.by_time) == (16_000, False, [0, 1, 2])
    close, far, stable = map(data.labels.index, ("close", "far", "stable"))
    evidence = evidence_s(data.application, data.split, 0.016)
    assert evidence[stable, far] == 0.016
    assert evidence[stable, close] > 0.1


def test_the_band_ends_where_the_sound_does_and_a_lower_rate_is_refused(tmp_path):
    write_classes(tmp_path, 48_000, 9000, stable=(1000, 0), chatter=(3000, 2))
    data = prepare(
        TrainingRequest([Source(path=tmp_path)]),
        ScalpelRecipe().front_end_planner(Settings()),
        simulator.NORMAL,
        np.random.default_rng(0),
    )
    assert 8900 < data.application.audio_spec.top_hz < 10_500
    soundfile.write(tmp_path / "stable" / "phone.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    with pytest.raises(InputError, match=r"phone\.wav: a rate of 8000 Hz is too low"):
        prepare(
            TrainingRequest([Source(path=tmp_path)]),
            ScalpelRecipe().front_end_planner(Settings()),
            simulator.NORMAL,
            np.random.default_rng(0),
        )


@pytest.mark.parametrize(
    ("state", "low_db", "high_db"), [("stable", 4, 16), ("too_slow", -16, -4), ("too_fast", -3, 3)]
)
def test_simulated_states_have_their_energy_in_the_published_bands(state, low_db, high_db):
    rng = np.random.default_rng(3)
    ratios_db = []
    for _ in range(9):
        hz, density = welch(simulator.record(rng, [(state, 0.5)])[0], simulator.RATE_HZ)
        low, high = np.histogram(hz, [5000, 7000, 9000], weights=density)[0]
        ratios_db.append(10 * np.log10(low / high))
    assert low_db < np.median(ratios_db) < high_db


def test_the_simulator_is_seeded():
    first, again, other = (simulator.record(np.random.default_rng(seed), [("idle", 0.2)])[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
