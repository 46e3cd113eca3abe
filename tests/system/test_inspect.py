"""`inspect` on data sets and runs."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.support.paths import RELEASED
from tests.support.processes import edgewarden
from tests.support.released_models import BUNDLES
from training.folders import mark_simulated

WITHOUT_TENSORFLOW = "import sys; sys.modules.update(tensorflow=None, keras=None); import edgewarden.cli as c; c.main()"


def without_tensorflow(*arguments):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def summary_of(*arguments):
    done = without_tensorflow("inspect", *arguments, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def write_noise(path, seconds, rate_hz=16_000, gain=0.1):
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(f"{path.parent.name}{path.name}".encode()))
    soundfile.write(path, np.clip(gain * rng.standard_normal(round(seconds * rate_hz)), -1, 1), rate_hz)


@pytest.fixture
def sound(tmp_path):
    write_noise(tmp_path / "set/train/good/1.wav", 3)
    write_noise(tmp_path / "set/train/good/2.wav", 2, rate_hz=48_000)
    write_noise(tmp_path / "set/train/worn/1.wav", 4, gain=2)
    write_noise(tmp_path / "set/train/stray.wav", 1)
    write_noise(tmp_path / "set/test/worn/9.wav", 1.5)
    return tmp_path / "set"


def test_sound_is_counted_and_warned_of_as_train_does(sound, tmp_path):
    summary = summary_of(sound, "--normal", "good")
    assert summary["splits"]["train"]["labels"] == {
        "good": {"recordings": 2, "groups": 2, "seconds": 5},
        "worn": {"recordings": 1, "groups": 1, "seconds": 4},
    }
    assert summary["splits"]["test"]["seconds"] == 1.5
    assert summary["rates_hz"] == {"16000": 3, "48000": 1}
    assert (summary["kind"], summary["data"], summary["refusal"]) == ("sound", "real", None)
    assert [warning.split()[0] for warning in summary["warnings"]] == ["Left", "Too", "Clipping"]
    trained = without_tensorflow("train", "scalpel", sound, "--out", tmp_path / "run", "--normal", "good")
    *warnings, last = trained.stderr.splitlines()
    assert "is not installed" in last
    assert summary["warnings"] == warnings


def test_the_lack_of_normal_hides_no_other_warning(sound):
    mark_simulated(sound)
    printed = edgewarden("inspect", sound)
    assert "A set of simulated sound." in printed
    assert ["good", "2", "2", "5.0", "s"] in [line.split() for line in printed.splitlines()]
    assert "say with --normal" in printed
    assert "Clipping in worn/1.wav" in printed


def test_what_train_would_refuse_is_said_after_the_counts(sound):
    write_noise(sound / "train/worn/muted.wav", 3, gain=0)
    done = without_tensorflow("inspect", sound, "--json")
    summary = json.loads(done.stdout)
    assert summary["splits"]["train"]["recordings"] == 4
    assert "muted.wav: silent" in summary["refusal"]
    assert "`train scalpel` would stop" in done.stderr
    assert done.returncode == 1


def test_the_application_decides_what_is_too_short(sound):
    write_noise(sound / "train/good/brief.wav", 0.3)
    assert summary_of(sound, "--app", "scalpel")["refusal"] is None
    assert "brief.wav: too short" in without_tensorflow("inspect", sound, "--app", "boiler").stderr


@pytest.mark.parametrize(("folders", "splits"), [(["."], {"all": 10}), (["train", "test"], {"train": 10, "test": 10})])
def test_images_are_counted_once_each(folders, splits, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "classes.txt").write_text("lump\nbar\n")
    for folder in folders:
        (tmp_path / folder).mkdir(exist_ok=True)
        for number in range(10):
            pixels = rng.integers(256, size=(96, 128, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / folder / f"{number}.png")
            boxes = "0 0.3 0.3 0.2 0.2\n0 0.7 0.7 0.2 0.2\n" if number else ""
            (tmp_path / folder / f"{number}.txt").write_text(boxes)
    summary = summary_of(tmp_path)
    assert {name: split["images"] for name, split in summary["splits"].items()} == splits
    for split in summary["splits"].values():
        assert (split["empty_images"], split["labels"]) == (1, {"lump": {"images": 9, "boxes": 18}})
    assert summary["sizes_px"] == {"128x96": 10 * len(folders)}
    assert [warning.partition(".")[0] for warning in summary["warnings"]] == ["Too few images: lump has 9"]


def test_scans_are_counted_by_rivet(rivet_model):
    summary = summary_of(rivet_model.data)
    for name, split in summary["splits"].items():
        table = (rivet_model.data / name / "labels.csv").read_text()
        assert split["rivets"] == len(table.splitlines()) - 1
        assert split["labels"]["normal"]["rivets"] == table.count("normal")
    assert (list(summary["splits"]), summary["application"]) == (["train", "test"], "rivets")


def test_mistakes_get_one_line(sound, tmp_path, refusal):
    (tmp_path / "empty").mkdir()
    assert "holds no sound, images or scans" in refusal("inspect", tmp_path / "empty")
    assert "no such file or folder" in refusal("inspect", tmp_path / "missing")
    assert "is not an application" in refusal("inspect", sound, "--app", "pumpkin")
    assert "holds no images" in refusal("inspect", sound, "--app", "conveyor")
    assert "is not a data set" in refusal("inspect", BUNDLES["scalpel"], "--normal", "good")
    (sound / "test/worn/cut.wav").write_bytes((sound / "test/worn/9.wav").read_bytes()[:5000])
    assert "cut.wav: truncated" in refusal("inspect", sound)


def test_a_run_is_not_taken_for_data():
    stored = json.loads((RELEASED / "run" / "run.json").read_text())
    assert summary_of(RELEASED / "run")["labels"] == stored["labels"]
    assert str(RELEASED / "run" / "report.html") in edgewarden("inspect", RELEASED / "run")
