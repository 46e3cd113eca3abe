"""`edgewarden.load(...).replay(...)`, with the released models."""

import json
import os
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import soundfile

import edgewarden
from hw.scan_file import read_scan
from tests.support.baselines import baseline_of
from tests.support.machine_sound import RATE_HZ as MACHINE_RATE_HZ
from tests.support.machine_sound import machine
from tests.support.paths import ROOT
from tests.support.processes import edgewarden as command
from tests.support.released_models import BUNDLES, INPUTS

TWO_MONITORS = """
device = "saw"
state_dir = "state"
trusted_keys = ["a.pub"]
[[monitor]]
name = "left"
source = "alsa:any"
channel = 0
[[monitor]]
name = "spindle"
source = "alsa:any"
channel = 1
"""


def without_stamps(events):
    """Ids and the time of day differ from one replay to the next."""
    stamps = ("id", "alarm_id", "alarm_ids", "time", "uptime_s")
    return [{key: value for key, value in event.items() if key not in stamps} for event in events]


@pytest.fixture(scope="module")
def scalpel():
    return edgewarden.load(BUNDLES["scalpel"])


@pytest.mark.parametrize("application", BUNDLES)
def test_it_gives_the_events_of_the_command_and_the_scores_behind_them(application):
    model = edgewarden.load(str(BUNDLES[application]))
    result = model.replay(str(INPUTS[application]))
    printed = command("replay", BUNDLES[application], INPUTS[application], "--json")
    assert without_stamps(result.events) == without_stamps(map(json.loads, printed.splitlines()))
    assert result.scores.shape == (len(result.times_s), len(result.labels))
    assert result.scores.dtype == np.float32
    assert 0 <= result.scores.min() < 0.5 < result.scores.max() <= 1
    assert (np.diff(result.times_s) >= 0).all()
    assert result.alarms
    for alarm in result.alarms:
        is_at_alarm = np.isclose(result.times_s, alarm["at_s"])
        assert result.alarm_scores[is_at_alarm].max() >= result.threshold
        assert result.scores[is_at_alarm, result.labels.index(alarm["label"])].max() > result.threshold / 2
    again = model.replay(INPUTS[application])
    assert without_stamps(again.events) == without_stamps(result.events)
    assert np.array_equal(again.scores, result.scores)


@pytest.mark.parametrize(
    "form",
    [
        lambda samples: samples,
        lambda samples: samples.tolist(),
        lambda samples: np.stack([samples, samples], axis=0),
        lambda samples: np.stack([samples, samples], axis=1),
        lambda samples: (samples * 2**31).astype(np.int32),
    ],
    ids=["floats", "list", "channels first", "channels last", "int32"],
)
def test_samples_replay_as_their_file_does(scalpel, form):
    samples, rate_hz = soundfile.read(INPUTS["scalpel"])
    from_file = scalpel.replay(INPUTS["scalpel"])
    result = scalpel.replay(form(samples), rate_hz=rate_hz)
    assert without_stamps(result.events) == without_stamps(from_file.events)
    assert np.array_equal(result.scores, from_file.scores)
    assert result.duration_s == len(samples) / rate_hz


def test_frames_replay_as_their_video_does():
    model = edgewarden.load(BUNDLES["conveyor"])
    video = cv2.VideoCapture(str(INPUTS["conveyor"]))
    frames = [video.read()[1] for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))]
    result = model.replay(frames, rate_hz=video.get(cv2.CAP_PROP_FPS))
    from_file = model.replay(INPUTS["conveyor"])
    assert without_stamps(result.alarms) == without_stamps(from_file.alarms)
    assert result.times_s == pytest.approx(from_file.times_s)
    assert np.array_equal(result.scores, from_file.scores)


def test_readings_replay_as_their_scan_does():
    model = edgewarden.load(BUNDLES["rivets"])
    rows = [np.array([reading.volts for reading in row.readings]) for row in read_scan(INPUTS["rivets"])]
    assert np.array_equal(model.replay(rows).scores, model.replay(INPUTS["rivets"]).scores)


def test_silence_gives_no_scores_and_says_why(scalpel):
    result = scalpel.replay(np.zeros(5 * 48_000), rate_hz=48_000)
    assert result.scores.shape == (0, len(result.labels))
    assert [(event["kind"], event["cause"]) for event in result.events] == [("health", "silence")]


@pytest.mark.parametrize(
    ("application", "recording", "rate_hz", "problem"),
    [
        ("scalpel", np.ones(48_000), None, "need their rate"),
        ("scalpel", np.ones(48_000), 8000, "8000 Hz is too low"),
        ("scalpel", np.ones(48_000), -1, "is not a rate"),
        ("scalpel", np.ones(48_000), "48000", "is not a rate"),
        ("scalpel", np.ones(48_000), 44_100.5, "not a whole number"),
        ("scalpel", np.ones(100), 48_000, "too short"),
        ("scalpel", np.ones((2, 3, 48_000)), 48_000, "have the shape"),
        ("scalpel", np.full(48_000, np.nan), 48_000, "not numbers"),
        ("scalpel", [1] * 48_000, 48_000, "unknown full scale"),
        ("scalpel", [], 48_000, "empty"),
        ("scalpel", None, 48_000, "got NoneType"),
        ("scalpel", "missing.wav", None, "no such file"),
        ("scalpel", INPUTS["scalpel"], 48_000, "leave out rate_hz"),
        ("scalpel", INPUTS["scalpel"].parent, None, "folder of recordings"),
        ("scalpel", INPUTS["rivets"], None, "not readable as sound"),
        ("conveyor", np.ones((64, 64, 3)), None, "give uint8"),
        ("conveyor", np.ones(48_000, np.uint8), 25, "give uint8"),
        ("rivets", np.ones((400, 3)), None, "give volts"),
    ],
)
def test_bad_input_is_refused_and_the_model_still_works(application, recording, rate_hz, problem):
    model = edgewarden.load(BUNDLES[application])
    with pytest.raises(edgewarden.InputError, match=problem):
        model.replay(recording, rate_hz)
    if application == "scalpel":
        assert [alarm["label"] for alarm in model.replay(INPUTS[application]).alarms] == ["too_fast"]


def test_a_bad_bundle_is_refused(tmp_path):
    (tmp_path / "cut.ewb").write_bytes(BUNDLES["scalpel"].read_bytes()[:5000])
    with pytest.raises(edgewarden.FirmwareError):
        edgewarden.load(tmp_path / "cut.ewb")
    with pytest.raises(FileNotFoundError):
        edgewarden.load(tmp_path / "missing.ewb")


def test_a_config_gives_the_monitor_its_name_and_channel(tmp_path):
    config = tmp_path / "device.toml"
    config.write_text(TWO_MONITORS)
    samples, rate_hz = soundfile.read(INPUTS["scalpel"])
    stereo = np.column_stack([np.zeros_like(samples), samples])

    def replay(monitor, sound):
        return edgewarden.load(BUNDLES["scalpel"], config=config, monitor=monitor).replay(sound, rate_hz)

    assert [(alarm["device"], alarm["monitor"]) for alarm in replay("spindle", stereo).alarms] == [("saw", "spindle")]
    assert replay("left", stereo).alarms == []
    with pytest.raises(edgewarden.InputError, match="channel"):
        replay("spindle", samples)
    with pytest.raises(edgewarden.InputError, match="left, spindle; name one"):
        replay(None, stereo)


def test_the_examples_of_the_manual_run_without_the_train_extra(tmp_path):
    (tmp_path / "site.baseline").write_bytes(baseline_of([machine(10)], MACHINE_RATE_HZ).to_bytes())
    (tmp_path / "device.toml").write_text(TWO_MONITORS)
    samples, rate_hz = soundfile.read(INPUTS["scalpel"])
    soundfile.write(tmp_path / "shift.wav", np.column_stack([samples, samples]), rate_hz)
    cv2.imwrite(str(tmp_path / "frame.jpg"), cv2.VideoCapture(str(INPUTS["conveyor"])).read()[1])
    shutil.copy(INPUTS["rivets"], tmp_path / "plate.csv")
    for name, application in {"model": "scalpel", "conveyor": "conveyor", "rivets": "rivets"}.items():
        shutil.copy(BUNDLES[application], tmp_path / f"{name}.ewb")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.S)
    check = "import sys; assert not {'tensorflow', 'keras', 'scipy', 'matplotlib'} & set(sys.modules)"
    program = "\n".join([*examples, check])
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "s: too_fast" in done.stdout


def test_a_type_checker_sees_the_types(tmp_path):
    (tmp_path / "use.py").write_text("import edgewarden\nwrong: int = edgewarden.load('m').replay('s').labels\n")
    mypy = [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}  # as an installed package, which counts only with py.typed
    done = subprocess.run(mypy, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert 'expression has type "list[str]"' in done.stdout
