"""`learn` from files and on a device that is not running, and `baseline` and `doctor` there."""

import json
import shutil

import numpy as np
import pytest

from edge_app.config.device import load_config
from edge_app.core.baseline.record import read_baseline
from edge_app.doctor.device import check_device
from edge_app.service.storage.stored_baselines import StoredBaseline
from edge_app.system.state_lock import claim_state
from tests.support.machine_sound import RATE_HZ, machine, saved
from tests.support.paths import RELEASED


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EDGEWARDEN_BROKER", raising=False)
    saved(tmp_path / "normal.wav", machine(20))
    return tmp_path


@pytest.fixture
def config(folder):
    path = folder / "device.toml"
    path.write_text(
        'device="mill"\nstate_dir="state"\ntrusted_keys=[]\n[[monitor]]\nname="cut"\nsource="file:normal.wav"\n'
    )
    return path


def stored(config, name="cut"):
    return StoredBaseline(config.parent / "state", name).load().baseline


def findings(config):
    return [(each.level, each.text) for each in check_device(load_config(config)) if each.subject == "cut"]


def test_nested_folders_are_learnt_and_every_file_is_accounted_for(folder, output_of, caplog):
    saved(folder / "in/day1/a.flac", machine(20, seed=1))
    saved(folder / "in/day2/late/b.wav", machine(20, rate_hz=48_000), 48_000)
    saved(folder / "in/day1/silent.wav", np.zeros(5 * RATE_HZ))
    (folder / "in/cut.wav").write_bytes((folder / "normal.wav").read_bytes()[:9000])
    (folder / "in/notes.txt").write_text("")
    text = output_of("learn", "in", "in/day1/a.flac", "--out", "new/site.baseline")
    baseline = read_baseline(folder / "new/site.baseline")
    assert baseline.is_confirmed
    assert baseline.heard_s == pytest.approx(39, abs=2)
    for told in ("2 of 4 files", "up to 6.8 kHz", "1 file at 16000 Hz", "day1 1, late 1", "expect false alarms"):
        assert told in text
    assert all(name in caplog.text for name in ("silent.wav", "cut.wav", "notes.txt"))


def test_one_channel_is_learnt(folder, output_of, refusal):
    saved(folder / "two.wav", np.stack([np.zeros(10 * RATE_HZ), machine(10)], axis=1))
    assert "silent" in refusal("learn", "two.wav", "--channel", 0, "--out", "site.baseline")
    assert "has 2 channels" in refusal("learn", "two.wav", "--channel", 2, "--out", "site.baseline")
    assert "1 operating state" in output_of("learn", "two.wav", "--channel", 1, "--out", "site.baseline")


@pytest.mark.parametrize(
    ("sound", "cause"),
    [(machine(3), "too little"), (np.zeros(20 * RATE_HZ), "silent"), (np.clip(100 * machine(20), -1, 1), "clipped")],
)
def test_too_little_or_unfit_sound_writes_nothing(folder, output_of, refusal, sound, cause):
    saved(folder / "bad.wav", sound)
    assert cause in refusal("learn", "bad.wav", "--out", "site.baseline")
    assert not (folder / "site.baseline").exists()
    output_of("learn", "normal.wav", "--out", "site.baseline")
    before = (folder / "site.baseline").read_bytes()
    assert cause in refusal("learn", "bad.wav", "--out", "site.baseline", "--add-to", "site.baseline")
    assert (folder / "site.baseline").read_bytes() == before


def test_added_sound_becomes_normal_unless_it_would_blind_the_top_bands(folder, output_of, refusal):
    saved(folder / "whine.wav", machine(12, [(0, 12, 0.03)]))
    saved(folder / "low.wav", machine(12, rate_hz=8000), 8000)
    output_of("learn", "normal.wav", "--out", "site.baseline")
    assert "1 alarm" in output_of("replay", "site.baseline", "whine.wav")
    in_place = ("--add-to", "site.baseline", "--out", "site.baseline")
    assert "low.wav: its rate" in refusal("learn", "whine.wav", "low.wav", *in_place)
    output_of("learn", "whine.wav", *in_place, "--by", "Kim")
    assert all("No alarm" in output_of("replay", "site.baseline", name) for name in ("whine.wav", "normal.wav"))
    (addition,) = json.loads(output_of("inspect", "site.baseline", "--json"))["additions"]
    assert f"by Kim, id {addition['id']}" in output_of("inspect", "site.baseline")


@pytest.mark.parametrize("out", ["normal.wav", "model.ewb", "misnamed.baseline"])
def test_no_recording_or_model_is_overwritten(folder, refusal, out):
    for name in ("model.ewb", "misnamed.baseline"):
        shutil.copy(RELEASED / "bundles/scalpel.ewb", folder / name)
    before = (folder / out).read_bytes()
    assert out in refusal("learn", "normal.wav", "--out", out)
    assert (folder / out).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("normal.wav", "give --out"),
        ("mill-3", "or --broker"),
        ("--out a.baseline", "name the recordings"),
        ("gone.wav --out a.baseline", "no such file"),
        ("normal.wav --out a.baseline --minutes 2", "--minutes is for a device"),
        ("normal.wav --out a.baseline --broker mqtt://127.0.0.1:1", "--broker is for a device"),
        ("a b --broker mqtt://127.0.0.1:1", "one device"),
        ("--config device.toml --add-to a.baseline", "needs --out"),
        ("--config device.toml --minutes 0.01", "too little"),
        ("--config device.toml --minutes nan", "--minutes"),
        ("--config device.toml --cancel --add", "no use with --cancel"),
        ("--config device.toml --no-wait", "is not running"),
    ],
)
def test_a_mixed_up_command_is_refused(config, refusal, arguments, told):
    assert told in refusal("learn", *arguments.split())


def test_a_broker_in_the_environment_does_not_turn_a_recording_into_a_device(monkeypatch, output_of, refusal):
    monkeypatch.setenv("EDGEWARDEN_BROKER", "mqtt://127.0.0.1:1")
    assert "give --out" in refusal("learn", "normal.wav")
    assert "Learnt" in output_of("learn", "normal.wav", "--out", "site.baseline")


def test_a_stopped_device_learns_each_channel_for_the_time_asked(folder, config, output_of):
    saved(folder / "normal.wav", np.stack([machine(30), machine(30, [(0, 30, 0.03)])], axis=1))
    config.write_text(config.read_text() + 'channel=0\n[[monitor]]\nname="pump"\nsource="file:normal.wav"\nchannel=1\n')
    output_of("learn", "--config", config, "--minutes", 0.25)
    cut, pump = (stored(config, name) for name in ("cut", "pump"))
    assert cut.heard_s == pytest.approx(16, abs=1.5)
    assert np.max(np.subtract(pump.states[0].centre_db, cut.states[0].centre_db)) > 10
    output_of("learn", "--config", config, "--minutes", 0.1, "--add", "--monitor", "cut")
    assert len(stored(config).additions) == 1
    assert stored(config, "pump") == pump


def test_a_failed_learning_on_a_stopped_device_keeps_its_baseline(folder, config, output_of, capsys):
    output_of("learn", "--config", config)
    before = stored(config)
    saved(folder / "normal.wav", np.zeros(20 * RATE_HZ))
    with pytest.raises(AssertionError, match="silent"):
        output_of("learn", "--config", config)
    with claim_state(folder / "state"), pytest.raises(AssertionError, match="is using it"):
        output_of("learn", "--config", config)
    assert stored(config) == before


def test_a_baseline_is_restored_confirmed_and_exported_on_a_stopped_device(folder, config, output_of, refusal):
    here = ("baseline", "--config", config)
    assert "has no baseline" in refusal(*here, "--export", "copy.baseline")
    assert "is no baseline" in refusal(*here, "--restore", "normal.wav")
    output_of("learn", "normal.wav", "--out", "site.baseline")
    provisional = read_baseline(folder / "site.baseline").changed(is_confirmed=False)
    (folder / "site.baseline").write_bytes(provisional.to_bytes())
    assert "provisional" in output_of(*here, "--restore", "site.baseline")
    assert json.loads(output_of(*here, "--confirm", "--json"))["cut"]["status"] == "confirmed"
    output_of(*here, "--export", "copy.baseline")
    assert read_baseline(folder / "copy.baseline") == stored(config)
    assert stored(config).states == provisional.states


def test_doctor_follows_a_new_device_through_its_commissioning(folder, config, output_of, monkeypatch):
    monkeypatch.setattr("edge_app.apps.sound.application.PacedSource", lambda source: source)
    assert "problem" not in [each.level for each in check_device(load_config(config))]
    advice, microphone = findings(config)
    assert (advice[0], microphone[0]) == ("warning", "ok")
    assert "edgewarden learn" in advice[1]
    output_of("learn", "--config", config)
    assert [level for level, _ in findings(config)] == ["ok", "ok"]
    assert stored(config).version in findings(config)[0][1]
    saved(folder / "normal.wav", machine(20) / 10)
    assert findings(config)[1][1].startswith("faint")
    for copy in folder.glob("state/baselines/cut/*.baseline"):
        copy.write_bytes(copy.read_bytes()[:-9])
    saved(folder / "normal.wav", np.zeros(20 * RATE_HZ))
    damage, microphone = findings(config)
    assert (damage[0], microphone[0]) == ("problem", "problem")
    assert "damaged" in damage[1]
    assert microphone[1].startswith("silence")
