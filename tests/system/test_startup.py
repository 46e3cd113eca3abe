"""Whatever is wrong at a start, the fault pin shows it, and what can still be monitored is."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from queue import SimpleQueue
from urllib.request import urlopen

import numpy as np
import pytest
import soundfile

from edge_app.config.device import load_config
from edge_app.service.updates.model_manager import ModelManager
from edgewarden.demo.broker import free_port
from tests.support.file_rig import FileRig
from tests.support.mosquitto import Mosquitto
from tests.support.paths import RELEASED
from tests.support.processes import edgewarden, wait_for


@pytest.fixture
def rig(tmp_path):
    return FileRig(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("allow_simulated", "alow_simulated", "did you mean 'allow_simulated'"),
        ('source="file', "source=file", "not valid TOML"),
        ("state_dir", "statedir", "did you mean 'state_dir'"),
        ('"GPIO17"', '"GPIO77"', "RPi.GPIO did not start"),
        ('["bench.pub"]', "[]", "not signed by any"),
        ("[gpio]", '[mqtt]\nurl = "ftp://nowhere"\n[gpio]', "the url must be"),
        ("[gpio]", "[console]\nport = 0\n[gpio]", "console.port"),
    ],
)
def test_a_device_that_cannot_start_leaves_the_fault_pin_active(rig, old, new, told):
    rig.edit(old, new)
    done = rig.run()
    assert (done.returncode, done.stderr.count("\n"), told in done.stderr) == (1, 1, True)
    assert rig.levels() == [True]


def test_a_monitor_that_never_had_a_model_starts_with_the_fault_pin_active_and_says_what_to_do(rig):
    rig.edit('name="cut"', 'name="other"')
    with rig.device():
        rig.wait(monitor="other", status="failure", cause="no_model")
    assert rig.levels() == [True]
    assert rig.log().startswith("Not yet monitoring: other. To begin, run `edgewarden learn")


def test_the_fault_pin_is_claimed_before_any_large_library_loads(rig):
    rig.patch("import sys\nsys.modules.update(numpy=None, cryptography=None)")
    assert (rig.run().returncode, rig.levels()) == (1, [True])


def test_under_systemd_it_holds_the_fault_pin_and_starts_once_the_config_is_mended(rig):
    rig.edit("allow_simulated", "alow_simulated")
    with rig.systemd() as systemd, rig.device() as device:
        assert b"WATCHDOG=1\nSTATUS=Not monitoring" in systemd.recv(999)
        assert (rig.levels(), device.poll()) == ([True], None)
        rig.edit("alow_simulated", "allow_simulated")
        wait_for(lambda: systemd.recv(999).endswith(b"STATUS="))
        wait_for(rig.is_healthy)
    assert (device.returncode, rig.levels()[-1]) == (0, True)


def test_it_stays_where_the_driver_would_release_the_fault_pin(rig):
    rig.edit('"rpi"', '"jetson"')
    rig.edit("allow_simulated", "alow_simulated")
    rig.patch("import hw.gpio\nhw.gpio.outputs_persist = lambda: False")
    with rig.device() as device:
        wait_for(lambda: rig.log().count("did you mean") == 2)
        assert (set(rig.levels()), device.poll()) == ({True}, None)


def test_a_second_run_does_not_touch_the_first_ones_pins(rig):
    with rig.device():
        wait_for(rig.is_healthy)
        rig.board.environment["PIN_LOG"] = str(rig.folder / "second.log")
        assert "another `edgewarden run`" in rig.run().stderr
        rig.edit('state_dir = "state"', "")
        assert "state_dir" in rig.run().stderr
    assert not (rig.folder / "second.log").exists()


def test_a_monitor_without_an_intact_model_fails_alone_until_a_flash(tmp_path):
    rig = FileRig(tmp_path, '{name="a", source="file:calm.wav"}, {name="b", source="file:fault.wav"}')
    (rig.state / "monitors/a/active.ewb").write_bytes(b"")
    with rig.device():
        failure = rig.wait(monitor="a", status="failure", cause="no_model")
        assert "active.ewb: not a bundle, or damaged" in failure["message"]
        rig.wait(monitor="b", kind="alarm")
        assert rig.levels() == [True]
        edgewarden("flash", rig.variant("2"), "--config", rig.config, "--monitor", "a")
        rig.wait(monitor="a", status="ok", model="2")


def test_under_systemd_a_device_with_no_model_at_all_waits_for_a_flash(rig):
    (rig.state / "monitors/cut/active.ewb").write_bytes(b"worn")
    with rig.systemd(), rig.device():
        rig.wait(status="failure", cause="no_model")
        assert rig.levels() == [True]
        assert "running device" in edgewarden("flash", rig.variant("2"), "--config", rig.config)
        wait_for(rig.is_healthy)


def test_the_console_shows_a_monitor_without_a_model_and_a_fleet_flash_mends_it(tmp_path):
    with closing(Mosquitto(tmp_path)) as broker:
        port = free_port()
        rig = FileRig(tmp_path, more=f'[mqtt]\nurl = "{broker.url}"\n[console]\nport = {port}')
        config = load_config(rig.config)
        ModelManager(config, config.monitor[0], SimpleQueue()).start()  # it has run before
        (rig.state / "monitors/cut/active.ewb").write_bytes(b"worn")
        with rig.systemd(), rig.device():
            wait_for(lambda: any(event.get("cause") == "no_model" for event in broker.events))
            wait_for(lambda: "The console is at" in rig.log())
            with urlopen(f"http://127.0.0.1:{port}/api/live") as answer:
                assert json.load(answer)["monitors"][0]["health"] == "failure"
            edgewarden("flash", rig.variant("2"), "--broker", broker.url, "--key", tmp_path / "bench.key", "--all")
            wait_for(rig.is_healthy)


def test_it_monitors_on_a_read_only_state_folder(tmp_path):
    rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav", alarm_pin="GPIO17"}')
    mount = f'mount --bind "{rig.state}" "{rig.state}" && mount -o remount,bind,ro "{rig.state}" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        # Permissions stand in for the mount, and root has to give up its right to pass them.
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
        for path in (rig.state, *rig.state.rglob("*")):
            path.chmod(0o555)
    with rig.device(prefix):
        rig.wait(kind="alarm")
        rig.wait(status="maintenance", cause="disk_full")
        assert (rig.levels("GPIO17")[-1], rig.levels()[-1]) == (True, True)
    assert not (rig.state / "outbox.sqlite").exists()
    assert "Traceback" not in rig.log()


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ('[console]\ntoken_file = "absent"', "The console is off"),
        ('[mqtt]\nurl = "mqtts://127.0.0.1:1"\nca_file = "absent"', "MQTT is off"),
    ],
)
def test_a_console_or_a_broker_that_cannot_be_set_up_stops_no_alarm(tmp_path, more, told):
    rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav"}', more)
    with rig.device():
        rig.wait(status="maintenance", cause="service_fault")
        rig.wait(kind="alarm")
    assert told in rig.log()


def test_a_console_whose_port_is_taken_stops_no_alarm(tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav"}', f"[console]\nport = {taken.getsockname()[1]}")
        with rig.device():
            rig.wait(kind="alarm")
    assert "The console cannot listen" in rig.log()


def test_a_missing_key_file_refuses_flashes_while_the_model_goes_on(rig, refusal):
    (rig.folder / "bench.pub").unlink()
    with rig.device():
        rig.wait(status="maintenance", cause="damaged_keys", model="1")
        assert "bench.pub: No such file" in refusal("flash", rig.variant("2"), "--config", rig.config)
        assert rig.levels()[-1]


@pytest.mark.parametrize(("command", "module"), [("run", "typer"), ("replay", "numpy"), ("run", "numpy")])
def test_ctrl_c_while_modules_load_is_silent(rig, command, module):
    rig.patch(
        "import signal, sys\n"
        f"sys.addaudithook(lambda name, args: name == 'import' and args[0] == {module!r} and signal.raise_signal(2))"
    )
    rig.command[3] = command
    done = rig.run()
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


@pytest.mark.parametrize("sample", [1e20, np.nan, -np.inf])
def test_an_absurd_sample_gives_one_line(tmp_path, sample):
    sound, rate_hz = soundfile.read(RELEASED / "inputs/scalpel.flac")
    sound[rate_hz // 2] = sample
    soundfile.write(tmp_path / "odd.wav", sound, rate_hz, "FLOAT")
    command = [sys.executable, "-m", "edgewarden", "replay", RELEASED / "bundles/scalpel.ewb", tmp_path / "odd.wav"]
    (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "odd.wav: holds" in line
