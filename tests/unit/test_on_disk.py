"""Training data that is read as it is needed."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from edge_app.apps.sound.application import AudioSpec
from training.images.catalogue import find_images
from training.images.samples import open_samples
from training.sound import disk, holdout, own_noise
from training.sound.clips import Clip, cut_windows, load_clips
from training.sound.disk import DiskSound, excerpts, pieces
from training.sound.recordings import find_recordings
from training.spool import Spool

RATE_HZ = 8000
FRAMES = 100_000
AUDIO_SPEC = AudioSpec(RATE_HZ, 3000, 800, 200)
HISS = np.random.default_rng(0).normal(0, 0.1, FRAMES).astype(np.float32)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """GSM cannot seek."""
    folder = tmp_path_factory.mktemp("sounds")
    soundfile.write(folder / "stereo.flac", np.stack((HISS, HISS[::-1]), axis=1), RATE_HZ)
    soundfile.write(folder / "phone.wav", HISS, RATE_HZ, "GSM610")
    soundfile.write(folder / "voice.mp3", HISS, RATE_HZ)
    return sorted(folder.iterdir())


@given(st.integers(0, 2), st.sampled_from([RATE_HZ, 5000, 11_025]), st.floats(0, 1), st.integers(0, 70_000))
def test_any_part_is_that_part_of_the_whole_file(files, which, rate_hz, place, length):
    whole = soundfile.read(files[which], dtype="float32", always_2d=True)[0].mean(axis=1)
    sound = DiskSound.open(files[which], rate_hz)
    whole = soxr.resample(whole, RATE_HZ, rate_hz)[: len(sound)] if rate_hz != RATE_HZ else whole
    start = round(place * len(whole))
    np.asarray(sound[-10:])  # so that the next read has to go back
    np.testing.assert_allclose(sound[start // 2 :][start - start // 2 :][:length], whole[start:][:length], atol=2e-4)


def test_an_mp3_is_read_to_its_end(tmp_path):
    soundfile.write(tmp_path / "a.mp3", np.tile(HISS, 2), 44_100)
    found = np.concatenate(list(pieces(DiskSound.open(tmp_path / "a.mp3"), 44_100)))
    assert len(found) == pytest.approx(2 * FRAMES, abs=3000)
    assert found[-20_000:-5000].std() > 0.03


def test_a_long_recording_is_never_in_memory_whole(tmp_path, monkeypatch):
    (tmp_path / "hum").mkdir()
    soundfile.write(tmp_path / "hum" / "a.wav", np.tile(HISS, 100), RATE_HZ)
    monkeypatch.setattr(disk, "_chunk", disk._chunk.__wrapped__)
    tracemalloc.start()
    (clip,) = load_clips(find_recordings(tmp_path), ["hum"], AUDIO_SPEC)
    windows, _ = cut_windows([clip], 800, 1, 50)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 100 * HISS.nbytes / 5
    assert (len(clip.samples), clip.rms) == (100 * FRAMES, pytest.approx(0.1, rel=0.02))
    np.testing.assert_allclose(windows[[0, -1]], [HISS[:800], HISS[-800:]], atol=1e-4)


@given(st.lists(st.integers(100, 5000), min_size=1, max_size=30), st.integers(400, 20_000))
def test_excerpts_stay_near_their_limit_and_come_from_their_own_sound(lengths, limit):
    found = excerpts([np.full(length, index) for index, length in enumerate(lengths)], limit, 100)
    assert min(limit, sum(lengths)) / 4 <= sum(len(part) for _, part in found) <= 2 * limit
    assert all(len(part) >= 100 and set(part) == {index} for index, part in found)


def test_a_run_keeps_a_bounded_share_of_every_label_and_of_the_noise(tmp_path, monkeypatch):
    monkeypatch.setattr(holdout, "_MOST_SAMPLES", 2 * FRAMES)
    monkeypatch.setattr(own_noise, "_MOST_OWN_SAMPLES", FRAMES)
    soundfile.write(tmp_path / "noise.wav", np.tile(HISS, 10), RATE_HZ)
    clips = own_noise.load_noise(tmp_path, RATE_HZ, 800)
    assert FRAMES / 2 < sum(map(len, clips)) <= FRAMES
    holdout.save_holdout(tmp_path / "kept.npz", [Clip(np.tile(HISS, 30), 0), Clip(HISS[:900], 1)], [], AUDIO_SPEC)
    stored = np.load(tmp_path / "kept.npz")
    common, rare = np.bincount(stored["labels"], np.diff(stored["ends"], prepend=0))
    assert (common, rare) == (pytest.approx(FRAMES, rel=0.1), 900)


def test_images_beyond_the_cache_are_read_again(tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.setattr("training.images.samples._KEPT_BYTES", 2 * 3 * 32 * 32)
    (tmp_path / "classes.txt").write_text("lump\n")
    for shade in range(6):
        Image.new("RGB", (64, 64), (shade,) * 3).save(tmp_path / f"{shade}.png")
        (tmp_path / f"{shade}.txt").write_text("0 .5 .5 .5 .5\n")
    samples, fingerprints = open_samples(find_images(tmp_path, "train"), ["lump"], (32, 32))
    assert [each.image.mean() for each in samples] == list(range(6))
    assert (len(set(fingerprints)), samples[0].read.cache_info().currsize) == (6, 2)


@given(st.lists(st.integers(0, 20), max_size=10))
def test_a_spool_gives_back_what_it_was_given(lengths):
    spool = Spool(3)
    arrays = [HISS[length : length + 3 * length].reshape(-1, 3) for length in lengths]
    numbers = [spool.add(each) for each in arrays]
    assert all(np.array_equal(spool.read(number), arrays[number]) for number in reversed(numbers))
