"""`edgewarden record` on real libasound, and on a running device."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edgewarden.demo.broker import HOST
from tests.support.broker_rig import BrokerRig
from tests.support.events import warning_causes, with_failures
from tests.support.fake_board import FakeBoard
from tests.support.processes import background, edgewarden, wait_for
from training.scalpel.simulator import RATE_HZ
from training.sound.recordings import find_recordings

NOISE = np.float32(np.random.default_rng(0).normal(0, 0.05, (96_000, 1)))
RECORD = (sys.executable, "-m", "edgewarden", "record")


def test_a_board_without_a_model_records_through_libasound_what_train_reads(tmp_path):
    (config := tmp_path / "device.toml").write_text(
        'device = "d"\nstate_dir = "state"\ntrusted_keys = ["none.pub"]\nmonitor = [{name = "m", source = "alsa:mic"}]'
    )
    board = FakeBoard(tmp_path)
    options = ("--config", config, "--out", tmp_path / "set", "--seconds", "2")
    for label, gain, warning in (("stable", 1, ""), ("far too fast", 30, "Clipping"), ("idle", 0, "Silence")):
        with background(
            *RECORD, "--label", label, *options, env=board.environment, stderr=subprocess.PIPE, text=True
        ) as run:
            board.play(gain * NOISE[:, 0], 48_000, 960)
            assert run.wait() == (gain == 0)
            said = run.stderr.read()
        assert "dBFS" in said
        assert [each for each in ("Clipping", "Silence") if each in said] == [warning] * bool(warning)
    loud, calm = find_recordings(tmp_path / "set")
    assert [each.spans for each in (loud, calm)] == [[(0, 2, "far too fast")], [(0, 2, "stable")]]
    assert np.array_equal(32768 * soundfile.read(calm.path)[0], np.rint(32768 * NOISE[:, 0]))


def test_a_running_device_lends_its_sound_here_and_where_the_site_allows_over_mqtt(
    tmp_path, scalpel_model, cut, refusal
):
    rig = BrokerRig(tmp_path, scalpel_model)
    calm = np.resize(cut[: RATE_HZ * 3 // 2], 90 * RATE_HZ)
    soundfile.write(tmp_path / "two.wav", np.stack([0 * calm, calm], axis=1), RATE_HZ)
    rig.configure(monitors='{name="cut", source="file:two.wav", channel=1}')
    options = ("record", "--seconds", 2, "--out", tmp_path / "set", "--label")
    remote = (*options, "far", "--broker", f"mqtt://{HOST}:{rig.port}", "--device", "cart")
    with rig.broker():
        with rig.device():
            wait_for(lambda: rig.messages("status"))
            edgewarden(*options, "near", "--config", rig.config)
            assert "allow_recording" in refusal(*remote)
        assert with_failures(rig.events()) == []
        assert warning_causes(rig.events()) <= {"missed_deadlines"}
        rig.config.write_text(rig.config.read_text() + "allow_recording = true")
        with rig.device():
            wait_for(lambda: rig.messages("status")[-1]["status"] == "online")
            edgewarden(*remote)
    assert [event["kind"] for event in with_failures(rig.events())] == ["record", "recorded"]
    assert warning_causes(rig.events()) <= {"missed_deadlines"}
    heard = soundfile.read(tmp_path / "two.wav", 4 * RATE_HZ, dtype="int16")[0][:, 1].tobytes()
    for recording, label in zip(find_recordings(tmp_path / "set"), ("far", "near"), strict=True):
        assert recording.spans == [(0, pytest.approx(2, abs=0.02), label)]
        assert soundfile.read(recording.path, dtype="int16")[0].tobytes() in heard
