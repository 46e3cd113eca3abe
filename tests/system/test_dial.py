"""The dial with real models: on a device behind Mosquitto, in `replay`, and in the preview."""

import json
import os
import signal

import numpy as np
import pytest

import edgewarden as api
from edge_app.config.monitor import MonitorConfig
from edge_app.core.dial import Dial
from edge_app.core.monitor import Monitor
from edge_app.core.past_alarms import condition_alarm_times_s, item_alarm_times_s
from edge_app.core.score_recorder import ScoreRecorder
from edge_app.core.site import Site
from edgewarden.demo.broker import HOST
from firmware.bundle import read_bundle
from hw.errors import InputError
from hw.source import Frame
from tests.support.broker_rig import BrokerRig
from tests.support.conveyor import belt
from tests.support.fake_board import realtime_pid
from tests.support.processes import edgewarden, wait_for

MONITOR = '{name="cut", source="alsa:mic", location="Mill 3", messages={too_fast="Call the setter."}%s}'


def of_kind(kind, events):
    return [event for event in events if event["kind"] == kind]


def test_a_device_is_previewed_and_tuned_and_stays_so_through_restarts(tmp_path, scalpel_model, cut, refusal):
    rig = BrokerRig(tmp_path, scalpel_model)
    rig.configure(monitors=MONITOR % "")
    broker = ("--broker", f"mqtt://{HOST}:{rig.port}")

    def tune(*options):
        return json.loads(edgewarden("tune", "cart", *broker, "--json", *options))["cut"]

    with rig.broker():
        with rig.device() as device:
            wait_for(lambda: rig.messages("cut/state"))
            rig.play(cut)
            (alarm,) = wait_for(lambda: of_kind("alarm", rig.messages("cut/event")))
            assert (alarm["message"], alarm["location"], alarm["priority"]) == ("Call the setter.", "Mill 3", "high")
            assert wait_for(lambda: tune("--preview")["times"])
            assert "at most 5000" in refusal("tune", "cart", *broker, "--confirm-ms", 6000)
            tune("--sensitivity", 3, "--confirm-ms", 1500, "--by", "Kim")
            device.terminate()
            device.wait()
        with rig.device() as device:
            wait_for(lambda: len({state["instance"] for state in rig.messages("cut/state")}) == 2)
            assert wait_for(lambda: tune("--preview", "--reset")["alarms"]) == 1
            assert "sensitivity 3, confirm_ms 1500 would have raised 0 alarms" in edgewarden(
                "tune", "--config", rig.config, "--preview"
            )
            rig.play(cut)
            (row,) = json.loads(edgewarden("watch", *broker, "--json"))
            assert (row["location"], row["dial"]) == ("Mill 3", "sensitivity 3, confirm 1500 ms")
            edgewarden("tune", "--config", rig.config, "--sensitivity", 2, "--by", "Lee")
            wait_for(lambda: len(of_kind("tune", rig.messages("cut/event"))) == 2)
            for pid in (realtime_pid(device), device.pid):
                os.kill(pid, signal.SIGKILL)
        rig.config.write_text(rig.config.read_text().replace(MONITOR % "", MONITOR % ", confirm_ms=200"))
        with rig.device():
            wait_for(lambda: of_kind("tune", rig.messages("cut/event"))[-1]["by"] == "device.toml")
            assert tune("--reset", "--by", "Kim")["sensitivity"] == 5
            wait_for(lambda: of_kind("tune", rig.messages("cut/event"))[-1]["by"] == "Kim")
    events = list({event["id"]: event for event in rig.messages("cut/event")}.values())
    changes = [(event["by"], event["sensitivity"], event["confirm_ms"]) for event in of_kind("tune", events)]
    assert changes == [("Kim", 3, 1500), ("Lee", 2, 1500), ("device.toml", 2, 200), ("Kim", 5, 200)]
    assert len(of_kind("alarm", events)) == 1
    assert rig.messages("reply")  # each of which is checked against its schema


def test_replay_its_report_and_the_python_api_follow_the_config(tmp_path, scalpel_model):
    recording = scalpel_model.data / "test" / "cut0.wav"
    config = tmp_path / "device.toml"
    monitor = MONITOR % ', sensitivity=9, confirm_ms=250, priority="low"'
    config.write_text(f'device = "cart"\nstate_dir = "state"\ntrusted_keys = []\nmonitor = [{monitor}]\n')
    own = api.load(scalpel_model.model).replay(recording)
    tuned = api.load(scalpel_model.model, config=config).replay(recording)
    assert tuned.threshold == pytest.approx(own.threshold / 2, abs=1e-3)
    assert 0.15 < tuned.alarms[0]["at_s"] - own.alarms[0]["at_s"] < 0.4

    report = tmp_path / "report.html"
    lines = edgewarden("replay", scalpel_model.model, recording, "--config", config, "--json", "--report", report)
    alarm = of_kind("alarm", map(json.loads, lines.splitlines()))[0]
    told = (alarm["at_s"], alarm["message"], alarm["location"], alarm["priority"])
    assert told == (tuned.alarms[0]["at_s"], "Call the setter.", "Mill 3", "low")
    assert f"on {tuned.threshold:.2f}" in report.read_text()
    assert "at “on” for 0.25 s," in report.read_text()


@pytest.mark.parametrize(
    ("model", "keys", "complaint"),
    [
        ("scalpel_model", {"confirm_ms": 5001}, "at most 5000"),
        ("conveyor_model", {"confirm_ms": 301}, "at most 300"),
        ("rivet_model", {"confirm_ms": 100}, "has no use"),
        ("boiler_model", {"confirm_ms": 10_000, "messages": {"unusual": "Go.", "no_leak": "Go."}}, "fault 'no_leak'"),
        ("scalpel_model", {"label_priorities": {"chatter": "low"}}, "fault 'chatter' for the label_priorities"),
    ],
)
def test_a_config_that_does_not_suit_the_model_is_refused(request, model, keys, complaint):
    bundle = read_bundle(request.getfixturevalue(model).model)
    with pytest.raises(InputError, match=complaint):
        MonitorConfig(name="m", source="file:input", **keys).check_fits(bundle)


def passing_lumps():
    frames = []
    for count in range(170):
        left = 18 * (count % 60)
        box = [left, 200, left + 150, 350] if left < 640 and count < 120 else None
        frames.append(Frame(belt(18 * count, box), (count + 1) / 25))
    return frames


@pytest.mark.parametrize(
    ("model", "recording", "confirm_ms", "slack_s"),
    [
        ("scalpel_model", "cut1.wav", 500, 1e-3),
        ("boiler_model", "200.wav", 600, 1e-3),
        ("rivet_model", "test001.csv", None, 1e-3),
        ("conveyor_model", None, 300, 0.15),
    ],
)
def test_the_preview_agrees_with_a_replay_at_each_setting(request, model, recording, confirm_ms, slack_s):
    trained = request.getfixturevalue(model)
    monitor = Monitor(read_bundle(trained.model))
    if recording:
        source = monitor.application.open_recording(trained.data / "test" / recording, Site())
        blocks = list(iter(source.read, None))
        source.close()
    else:
        blocks = passing_lumps()
    recorder = ScoreRecorder(monitor)
    for step in monitor.feed(blocks):
        recorder.add_step(step)
    kept = recorder.take_scores()
    alarm_count = 0
    for dial in (Dial(sensitivity=1), Dial(), Dial(sensitivity=9), Dial(sensitivity=7, confirm_ms=confirm_ms)):
        monitor.reset()
        monitor.tune(dial, "Kim")
        real_s = [event.at_s for step in monitor.feed(blocks) for event in step.events if event.kind == "alarm"]
        conditions_s = condition_alarm_times_s(kept.runs, kept.scale, dial)
        previewed_s = np.append(conditions_s, item_alarm_times_s(kept.items, kept.scale, dial))
        assert sorted(previewed_s) == pytest.approx(real_s, abs=slack_s)
        alarm_count += len(real_s)
    assert alarm_count >= 6
