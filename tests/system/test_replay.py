"""The `replay` command on folders, its summary, its progress bar and its report, with the released models."""

import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import cv2
import numpy as np
import pytest
import soundfile
from selenium.webdriver import ActionChains

from tests.support.browser import chromium
from tests.support.processes import edgewarden
from tests.support.released_models import BUNDLES, INPUTS

SCALPEL = BUNDLES["scalpel"]
MARKUP = "<img src=x onerror=alert(1)>[red]"


def command_line(*arguments):
    return [sys.executable, "-m", "edgewarden", "replay", *map(str, arguments)]


def replay(*arguments):
    return subprocess.run(command_line(*arguments), capture_output=True, text=True)


@pytest.fixture
def recordings(tmp_path):
    """A quiet file, a damaged one and one with a fault, in that order."""
    folder = tmp_path / "recordings"
    (folder / "stable").mkdir(parents=True)
    samples, rate_hz = soundfile.read(INPUTS["scalpel"])
    soundfile.write(folder / "stable" / "take-1.wav", samples[: round(0.9 * rate_hz)], rate_hz)
    soundfile.write(folder / "stable" / "take-10.wav", samples, rate_hz)
    (folder / "stable" / "take-2.wav").write_bytes((folder / "stable" / "take-10.wav").read_bytes()[:9000])
    (folder / "notes.txt").write_text("Tuesday")
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        driver.set_window_size(1200, 900)
        yield driver


def test_a_quiet_file_says_so(recordings):
    done = replay(SCALPEL, recordings / "stable" / "take-1.wav")
    assert done.stdout.startswith("Replayed 0.9 s.\nscalpel: No alarm, and no near miss. The score reached 0.0")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_silent_file_does_not_pass_for_a_quiet_one(tmp_path):
    soundfile.write(tmp_path / "muted.wav", np.zeros(5 * 48_000), 48_000)
    printed = edgewarden("replay", SCALPEL, tmp_path / "muted.wav")
    assert "Nothing could be judged" in printed
    assert "Health was failure (silence)" in printed
    assert "No alarm" not in printed


def test_json_keeps_the_summary_off_stdout():
    done = replay(SCALPEL, INPUTS["scalpel"], "--json")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["kind"] for event in events] == ["alarm", "clear"]
    assert "file" not in events[0]
    assert "1 alarm (too_fast 1)" in done.stderr


def test_a_damaged_file_costs_no_other_file_of_its_folder(recordings):
    done = replay(SCALPEL, recordings, "--json")
    alarm, _ = map(json.loads, done.stdout.splitlines())
    assert alarm["file"] == "stable/take-10.wav"
    assert 1 < alarm["at_s"] < 1.1
    assert "take-2.wav: truncated" in done.stderr
    assert "Replayed 3.4 s in 2 recordings, 1 with an alarm. 1 file could not be read." in done.stderr
    assert done.returncode == 1


def test_a_damaged_image_costs_no_later_image(tmp_path):
    video = cv2.VideoCapture(str(INPUTS["conveyor"]))
    frames = [video.read()[1] for _ in range(60)]
    cv2.imwrite(str(tmp_path / "1.png"), frames[0])
    (tmp_path / "2.png").write_bytes(b"not a picture")
    cv2.imwrite(str(tmp_path / "3.png"), frames[-1])
    shutil.copy(INPUTS["conveyor"], tmp_path / "shift.mp4")
    done = replay(BUNDLES["conveyor"], tmp_path)
    assert [line.split()[0] for line in done.stdout.splitlines() if "ALARM" in line] == ["3.png"]
    assert "2.png" in done.stderr
    assert f"leaves out 1, such as {tmp_path / 'shift.mp4'}" in done.stderr
    assert done.returncode == 1


@pytest.mark.parametrize("application", BUNDLES)
def test_what_record_wrote_replays(application, tmp_path):
    config = tmp_path / "device.toml"
    own_key = "rivets_per_row = 5" if application == "rivets" else ""
    config.write_text(
        f'device = "d"\nstate_dir = "state"\ntrusted_keys = ["a.pub"]\ngpio = {{ driver = "none" }}\n'
        f'[[monitor]]\nname = "m"\nsource = "file:{INPUTS[application]}"\n{own_key}\n'
    )
    edgewarden("record", "--label", "take", "--seconds", 8, "--config", config, "--out", tmp_path / "set")
    printed = edgewarden("replay", BUNDLES[application], tmp_path / "set", "--json")
    events = [json.loads(line) for line in printed.splitlines()]
    assert all((tmp_path / "set" / event["file"]).is_file() for event in events)
    expected = edgewarden("replay", BUNDLES[application], INPUTS[application], "--json")
    labels = {event["label"] for event in map(json.loads, expected.splitlines()) if event["kind"] == "alarm"}
    assert {event["label"] for event in events if event["kind"] == "alarm"} == labels


def test_mistakes_are_refused_before_the_replay(recordings, tmp_path, refusal):
    (tmp_path / "empty").mkdir()
    sound = recordings / "stable" / "take-10.wav"
    before = sound.read_bytes()
    assert "holds no recording that a scalpel model" in refusal("replay", SCALPEL, tmp_path / "empty")
    assert "holds no recording that a conveyor model" in refusal("replay", BUNDLES["conveyor"], recordings)
    assert "a track is for one recording" in refusal("replay", SCALPEL, recordings, "--labels", tmp_path / "track.txt")
    assert "ends in .html" in refusal("replay", SCALPEL, sound, "--report", sound)
    assert sound.read_bytes() == before


def test_progress_shows_on_a_terminal_and_leaves_stdout_alone(tmp_path):
    shutil.copy(INPUTS["scalpel"], tmp_path / "[red]cut.flac")
    reader, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(
        command_line(SCALPEL, tmp_path, "--json"),
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(reader, 4096):
                shown += chunk
        assert [json.loads(line)["kind"] for line in process.stdout] == ["alarm", "clear"]
    os.close(reader)
    assert b" s of [red]cut.flac" in shown


@pytest.mark.parametrize("application", BUNDLES)
def test_the_report_draws_the_scores_and_lists_the_alarms(application, browser, tmp_path):
    printed = edgewarden("replay", BUNDLES[application], INPUTS[application], "--report", tmp_path / "out.html")
    browser.get((tmp_path / "out.html").as_uri())
    assert len(browser.find_elements("css selector", "#events tr.alarm")) == printed.count("ALARM") > 0
    curve = browser.find_element("css selector", ".curve").rect
    threshold = browser.find_element("css selector", ".threshold.on").rect
    assert curve["y"] < threshold["y"] < curve["y"] + curve["height"]
    assert browser.find_elements("css selector", ".lane.alarm path")
    assert browser.get_log("browser") == []


def test_the_report_zooms(browser, tmp_path):
    edgewarden("replay", SCALPEL, INPUTS["scalpel"], "--report", tmp_path / "out.html")
    browser.get((tmp_path / "out.html").as_uri())

    def shown_s():
        start_s, _, span_s, _ = map(float, browser.find_element("tag name", "svg").get_dom_attribute("viewBox").split())
        return start_s, start_s + span_s

    plot = browser.find_element("css selector", ".plot")
    ActionChains(browser).drag_and_drop_by_offset(plot, plot.rect["width"] // 4, 0).perform()
    assert shown_s() == pytest.approx((1.25, 1.875), abs=0.02)
    browser.find_element("css selector", ".whole").click()
    assert shown_s() == (0, 2.5)
    browser.find_element("css selector", "#events button").click()
    assert np.mean(shown_s()) == pytest.approx(1.025, abs=0.05)


def test_names_stay_text_in_the_report(browser, recordings, tmp_path):
    (recordings / "stable").rename(recordings / MARKUP)
    replay(SCALPEL, recordings, "--report", tmp_path / "out.html")
    browser.get((tmp_path / "out.html").as_uri())
    for part in ("events", "recordings", "unreadable"):
        assert MARKUP in browser.find_element("id", part).text
    assert browser.find_elements("tag name", "img") == []


def test_the_report_needs_nothing_from_the_train_extra(tmp_path):
    missing = ["tensorflow", "keras", "jinja2", "matplotlib", "scipy", "sklearn", "soxr", "tqdm", "yaml"]
    program = f"import sys; sys.modules.update(dict.fromkeys({missing})); from edgewarden.cli import main; main()"
    arguments = ["replay", SCALPEL, INPUTS["scalpel"], "--report", tmp_path / "out.html"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert "too_fast" in (tmp_path / "out.html").read_text()
