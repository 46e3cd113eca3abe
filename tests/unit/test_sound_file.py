"""Reading sound files."""

import os
import struct
from contextlib import closing

import numpy as np
import pytest
import soundfile

from hw.errors import InputError
from hw.sound_file import SoundFileSource
from tests.support.streams import read_mono

TONE = 0.5 * np.sin(np.arange(48_000) * 0.1)


def wav(data, block_bytes, bits, declared=None):
    size = len(data) if declared is None else declared
    layout = struct.pack("<IHHIIHH", 16, 1, 1, 48_000, 48_000 * block_bytes, block_bytes, bits)
    return (
        b"RIFF"
        + struct.pack("<I", min(36 + size, 2**32 - 1))
        + b"WAVEfmt "
        + layout
        + b"data"
        + struct.pack("<I", size)
        + data
    )


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_depth_and_channel_count_reads(tmp_path, subtype, channels):
    soundfile.write(tmp_path / "a.wav", np.tile(TONE[:, None], channels), 11_025, subtype)
    samples, rate_hz = read_mono(tmp_path / "a.wav")
    assert rate_hz == 11_025
    np.testing.assert_allclose(samples, TONE, atol=0.02)


@pytest.mark.parametrize("mask", [0xFFFFFFFF, 0xFFFFFF])
def test_arecords_24_bits_in_32_keep_their_level(tmp_path, mask):
    words = (TONE * 2**23).astype("<i4").view("<u4") & mask
    (tmp_path / "a.wav").write_bytes(wav(words.tobytes(), 4, 24))
    np.testing.assert_allclose(read_mono(tmp_path / "a.wav")[0], TONE, atol=1e-6)


@pytest.mark.parametrize("declared", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_recording_from_a_pipe_is_not_taken_for_truncated(tmp_path, declared):
    (tmp_path / "a.wav").write_bytes(wav((TONE * 2**15).astype("<i2").tobytes(), 2, 16, declared))
    assert len(read_mono(tmp_path / "a.wav")[0]) == len(TONE)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "aiff", "au", "w64", "rf64", "mp3", "caf"])
def test_a_truncated_file_is_refused_and_a_whole_one_is_not(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 96_000), 48_000)
    assert len(read_mono(path)[0]) == 96_000
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"a\.{suffix}: (truncated|not readable)"):
        read_mono(path)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"file,label\n" * 9, "not readable as sound")])
def test_what_is_not_sound_is_refused(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.wav: .*{cause}"):
        read_mono(tmp_path / "a.wav")


def test_samples_that_are_not_numbers_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.0, np.nan], 8000, "FLOAT")
    with pytest.raises(InputError, match="not numbers"):
        read_mono(tmp_path / "a.wav")


def test_a_name_that_is_not_utf_8_reads(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(100, 0.5), 8000)
    path = (tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"S\xe4ge.wav"))
    with closing(SoundFileSource(path)) as source:
        assert source.read().samples.tolist() == [[0.5]] * 100
