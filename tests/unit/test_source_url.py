"""A monitor's `source`: how it is read, and that its login stays out of messages."""

from pathlib import Path

import pytest

from hw.source_url import SourceUrl


@pytest.mark.parametrize(
    ("text", "kind", "place"),
    [
        ("alsa:hw:1,0", "alsa", "hw:1,0"),
        ("v4l2:/dev/video0", "v4l2", "/dev/video0"),
        ("rtsp://camera:554/belt", "rtsp", "//camera:554/belt"),
        ("file:takes/me@12:30.wav", "file", "takes/me@12:30.wav"),
    ],
)
def test_it_is_split_at_the_first_colon_and_is_shown_as_written(text, kind, place):
    url = SourceUrl.parse(text)
    assert (url.kind, url.place) == (kind, place)
    assert str(url) == url.with_login == text


@pytest.mark.parametrize("text", ["", "shift.wav", "/dev/video0", "alsa:"])
def test_text_without_a_kind_or_a_place_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="alsa:NAME"):
        SourceUrl.parse(text)


def test_only_a_recording_has_a_file():
    assert SourceUrl.parse("file:takes/shift.wav").file == Path("takes/shift.wav")
    assert SourceUrl.parse("serial:/dev/ttyUSB0").file is None


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:secret@camera/belt", "rtsp://camera/belt"),
        ("rtsp://admin:se@cr/et@camera/belt", "rtsp://camera/belt"),
        ("rtsp://camera/belt?user=admin&password=secret", "rtsp://camera/belt"),
        ("rtsp://admin:secret@camera/belt?token=secret", "rtsp://camera/belt"),
        ("rtsp://camera/belt?user=me@plant&password=secret", "rtsp://..."),
        ("rtsp://admin:se?cret@camera/belt", "rtsp://..."),
    ],
)
def test_a_login_is_kept_for_the_camera_and_left_out_of_text(text, shown):
    url = SourceUrl.parse(text)
    assert url.with_login == text
    assert f"{url}" == shown
    assert repr(url) == f"SourceUrl('{shown}')"


def test_two_logins_to_one_camera_are_two_sources():
    urls = [SourceUrl.parse(f"rtsp://{user}:secret@camera/belt") for user in ("one", "two", "one")]
    assert len(set(urls)) == 2
