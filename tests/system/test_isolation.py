"""One part's failure stays its own: another monitor's, the service's, or a side job's."""

import os
import signal
import subprocess
import time
from contextlib import closing

import pytest

from edge_app.config.device import load_config
from firmware.bundle import read_bundle
from tests.support.events import besides_health
from tests.support.fake_board import realtime_pid
from tests.support.file_rig import FileRig
from tests.support.mosquitto import Mosquitto
from tests.support.processes import background, edgewarden, is_running, wait_for

ALARMING = '{name="cut", source="file:fault.wav", alarm_pin="GPIO17"}'
PAIR = '{name="a", source="file:fault.wav"}, {name="b", source="file:fault.wav"}'
HANG = "lambda *_, **__: __import__('time').sleep(999)"


def replace_model(rig, name, path):
    (rig.state / "monitors" / name / "active.ewb").write_bytes(read_bundle(path).pack())


@pytest.mark.parametrize(("needy", "other"), ["ab", "ba"])
def test_a_model_that_needs_a_higher_rate_than_a_shared_source_has_fails_alone(tmp_path, needy, other):
    rig = FileRig(tmp_path, PAIR)
    settings = rig.bundle.manifest.front_end
    faster = settings | {"rate_hz": 4 * settings["rate_hz"], "top_hz": 4 * settings["top_hz"]}
    replace_model(rig, needy, rig.variant("2", front_end=faster))
    with rig.device() as device:
        assert "too low" in rig.wait(monitor=needy, status="failure", cause="unusable")["message"]
        rig.wait(monitor=other, kind="alarm")
        assert (device.poll(), rig.levels(), rig.events(monitor=other, status="failure")) == (None, [True], [])


def test_a_channel_that_a_shared_source_lacks_fails_only_its_monitor(tmp_path):
    rig = FileRig(tmp_path, PAIR.replace('"a",', '"a", channel=3,'))
    with rig.device():
        assert "`channel` must be below" in rig.wait(monitor="a", status="failure", cause="unusable")["message"]
        rig.wait(monitor="b", kind="alarm")


def breaking(method):
    """For the monitor that runs model 2, while a file named `broken` is there."""
    return f"""
import os
from edge_app.core.monitor import Monitor
real = Monitor.{method}
def broken(self, *arguments, **options):
    if self.model_version == "2" and os.path.exists(os.environ["PIN_LOG"] + ".broken"):
        raise ZeroDivisionError
    return real(self, *arguments, **options)
Monitor.{method} = broken
"""


def test_an_error_in_a_step_fails_its_monitor_until_it_is_gone(tmp_path):
    rig = FileRig(tmp_path, PAIR)
    replace_model(rig, "a", rig.variant("2"))
    rig.patch(breaking("feed"))
    (broken := tmp_path / "pins.log.broken").touch()
    with rig.device():
        rig.wait(monitor="a", status="failure", cause="crashed")
        rig.wait(monitor="b", kind="alarm")
        assert rig.levels() == [True]
        broken.unlink()
        rig.wait(monitor="a", kind="alarm")
    assert rig.log().count("Traceback") == 1


@pytest.mark.parametrize("method", ["evidence", "view"])
def test_an_error_in_evidence_or_a_view_shows_and_stops_no_decision(tmp_path, method):
    rig = FileRig(tmp_path, PAIR)
    replace_model(rig, "a", rig.variant("2"))
    rig.patch(
        f"{breaking(method)}\nfrom edge_app.ipc.messages import StreamRequest\n"
        "StreamRequest.__init__.__defaults__ = (True, False)"
    )
    (tmp_path / "pins.log.broken").touch()
    with rig.device():
        rig.wait(monitor="a", kind="alarm")
        rig.wait(monitor="a", status="maintenance", cause="evidence_fault")
        wait_for(lambda: list(rig.state.glob("evidence/b/*.png")))
    assert rig.events(monitor="b", status="maintenance") == []


def test_events_reach_the_broker_while_the_disk_and_the_output_hang(tmp_path):
    """Every write to the state folder hangs, and so does rendering. Nobody reads stdout or stderr, which are full."""
    with closing(Mosquitto(tmp_path)) as broker:
        rig = FileRig(tmp_path, ALARMING, f'[mqtt]\nurl = "{broker.url}"')
        rig.patch(
            "from edge_app.apps.sound import clip\nfrom edge_app.service.storage import history, outbox_file\n"
            "from edge_app.service.updates.model_manager import ModelManager\n"
            f"outbox_file.OutboxFile.write = history.History.write = clip.SoundClip.files = {HANG}\n"
            f"ModelManager.take_state = {HANG}"
        )
        unread, full = os.pipe()
        os.write(full, bytes(1 << 16))
        with background(*rig.command, env=rig.board.environment, stdout=full, stderr=full) as device:
            wait_for(lambda: any(event["kind"] == "alarm" for event in broker.events))
            wait_for(lambda: list(tmp_path.glob("pins.log")) and rig.levels("GPIO17")[-1])
            time.sleep(2)  # until its evidence is being rendered
            command = '{"command": "ack"}'
            address = broker.url.removeprefix("mqtt://").split(":")
            topic = ("-t", "edgewarden/bench/command", "-m", command)
            subprocess.run(["mosquitto_pub", "-h", address[0], "-p", address[1], *topic], check=True)
            wait_for(lambda: any(event["kind"] == "ack" for event in broker.events))
            child = realtime_pid(device)
        wait_for(lambda: not is_running(child))
        for end in (unread, full):
            os.close(end)


def test_an_error_in_a_side_job_shows_and_ends_nothing(tmp_path):
    rig = FileRig(tmp_path, ALARMING)
    rig.patch("from edge_app.apps.sound.clip import SoundClip\nSoundClip.files = lambda *_: 1 / 0")
    with rig.device() as device:
        rig.wait(status="maintenance", cause="service_fault")
    assert (device.returncode, "ZeroDivisionError" in rig.log()) == (0, True)


def test_a_stalled_service_shows_on_the_fault_pin_while_the_watchdog_is_still_fed(tmp_path):
    rig = FileRig(tmp_path)
    rig.patch("from edge_app.realtime import loop\nloop._SERVICE_STALLED_S = 2")
    with rig.systemd() as systemd, rig.device() as device:
        wait_for(rig.is_healthy)
        device.send_signal(signal.SIGSTOP)
        stopped_at_s = time.monotonic()
        try:
            while time.monotonic() - stopped_at_s < 3.5:
                assert b"WATCHDOG=1" in systemd.recv(99)
            wait_for(lambda: not rig.is_healthy())
        finally:
            device.send_signal(signal.SIGCONT)
        rig.wait(status="maintenance", cause="service_stalled")
        wait_for(rig.is_healthy)


def test_the_service_shows_a_frozen_real_time_process_on_the_fault_pin(tmp_path):
    rig = FileRig(tmp_path)
    rig.patch("from edge_app.service import state_cache\nstate_cache.STATE_VALID_S = 2")
    with rig.device() as device:
        wait_for(rig.is_healthy)
        os.kill(child := realtime_pid(device), signal.SIGSTOP)
        try:
            wait_for(lambda: not rig.is_healthy())
        finally:
            os.kill(child, signal.SIGCONT)
        wait_for(rig.is_healthy)


@pytest.mark.parametrize("victim", ["both", "realtime"])
def test_a_model_that_only_waits_goes_on_waiting_after_kill_9(tmp_path, victim):
    rig = FileRig(tmp_path, ALARMING)
    with rig.device() as device:
        rig.wait(kind="alarm")
        edgewarden("flash", rig.variant("2"), "--config", rig.config)
        child = realtime_pid(device)
        if victim == "both":
            device.kill()
        os.kill(child, signal.SIGKILL)
        device.wait()
    wait_for(lambda: not is_running(child))
    rig.edit("fault.wav", "calm.wav")
    with rig.device():
        rig.wait(kind="update")
    told = [(event["kind"], event["model"]) for event in besides_health(rig.events())]
    assert told == [("clear", "1"), ("update", "2")]
    config = load_config(rig.config)
    assert config.slots(config.monitor[0]).load().slot == "trial.ewb"
