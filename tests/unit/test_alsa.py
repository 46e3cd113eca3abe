"""Capture through the real libasound, with a file in the card's place."""

import errno
import os
from contextlib import closing

import alsaaudio
import numpy as np
import pytest

from edge_app.apps.scalpel.application import Scalpel
from edge_app.core.site import Site
from hw.alsa import AlsaSource
from hw.errors import DeviceLostError, InputError
from hw.source_url import SourceUrl

SCALPEL = Scalpel({"rate_hz": 51_200, "top_hz": 16_000, "frame_samples": 1024, "hops_per_frame": 4, "steps": 10})
RAMP = np.linspace(-1, 0.99, 512).reshape(256, 2)


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """The file that the card `mic` captures. libasound reads its configuration once per process."""
    folder = tmp_path_factory.mktemp("alsa")
    (folder / "asound.conf").write_text(
        f'pcm.mic {{ type file; slave.pcm {{ type null }} file "/dev/null"; infile "{folder}/raw"; format raw }}'
    )
    os.environ["ALSA_CONFIG_PATH"] = str(folder / "asound.conf")
    yield folder / "raw"
    del os.environ["ALSA_CONFIG_PATH"]


@pytest.fixture
def card_grants(monkeypatch):
    """Make the card grant other settings than were asked for, as real ones silently do."""
    real = alsaaudio.PCM
    return lambda **granted: monkeypatch.setattr(alsaaudio, "PCM", lambda kind, **asked: real(kind, **asked | granted))


def packed_24(order):
    octets = (RAMP * 2**23).astype(f"{order}i4").view(np.uint8).reshape(-1, 4)
    return octets[:, :3] if order == "<" else octets[:, 1:]


FORMATS = {
    "S8": (RAMP * 2**7).astype("i1"),
    "U8": (RAMP * 2**7 + 2**7).astype("u1"),
    "S16_LE": (RAMP * 2**15).astype("<i2"),
    "S16_BE": (RAMP * 2**15).astype(">i2"),
    "U16_LE": (RAMP * 2**15 + 2**15).astype("<u2"),
    "S24_LE": (RAMP * 2**23).astype("<i4") & 0xFFFFFF,
    "S24_BE": (RAMP * 2**23).astype(">i4"),
    "S24_3LE": packed_24("<"),
    "S24_3BE": packed_24(">"),
    "S32_LE": (RAMP * 2**31).astype("<i4"),
    "FLOAT_LE": RAMP.astype("<f4"),
    "FLOAT64_BE": RAMP.astype(">f8"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_whatever_the_card_grants_is_decoded(captured, card_grants, name):
    captured.write_bytes(FORMATS[name].tobytes())
    card_grants(format=getattr(alsaaudio, f"PCM_FORMAT_{name}"), rate=48_000, channels=2)
    with closing(SCALPEL.open_source(SourceUrl("alsa", "mic"), Site(), 0.0)) as source:
        block = source.read()
    assert block.rate_hz == 48_000
    np.testing.assert_allclose(block.samples, RAMP, atol=2**-7 if "8" in name else 2**-15)


@pytest.mark.parametrize(
    ("granted", "channel", "cause"),
    [
        ({"rate": 16_000}, None, "16000 Hz is too low"),
        ({"channels": 2}, 2, "gives 2 channels"),
        ({"format": alsaaudio.PCM_FORMAT_MU_LAW}, None, "plughw"),
    ],
)
def test_a_card_that_cannot_serve_is_refused(captured, card_grants, granted, channel, cause):
    captured.write_bytes(b"")
    card_grants(**granted)
    with pytest.raises(InputError, match=f"alsa:mic: .*{cause}") as refused:
        SCALPEL.open_source(SourceUrl("alsa", "mic"), Site(channel=channel), 0.0)
    assert not isinstance(refused.value, DeviceLostError)


def test_a_missing_card_may_come_back(captured):
    with pytest.raises(DeviceLostError, match="alsa:absent"):
        SCALPEL.open_source(SourceUrl("alsa", "absent"), Site(), 0.0)


def test_an_overrun_marks_the_next_block(captured, monkeypatch):
    captured.write_bytes(bytes(4096))
    real = alsaaudio.PCM

    class Overrunning:
        """libasound's file plugin never overruns, so this puts in what pyalsaaudio returns for one."""

        def __init__(self, kind, **asked):
            pcm = real(kind, **asked)
            self.info = pcm.info
            self.close = pcm.close
            self.read = iter([pcm.read(), (-errno.EPIPE, b""), pcm.read(), pcm.read()]).__next__

    monkeypatch.setattr(alsaaudio, "PCM", Overrunning)
    with closing(AlsaSource("mic", 48_000, 0.005, 1, 0.0)) as source:
        assert [source.read().after_gap for _ in range(3)] == [False, True, False]
