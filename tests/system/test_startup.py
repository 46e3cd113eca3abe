"""Whatever is wrong at a start, the fault pin shows it, and what can still be monitored is."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from urllib.request import urlopen

import numpy as np
import pytest
import soundfile

from edge_app.config.device import load_config
from edge_app.config.essentials import read_essentials
from edge_app.service.updates.model_manager import ModelManager
from edge_app.system import held_pins
from edgewarden.demo.broker import free_port
from firmware.bundle import read_bundle
from tests.conftest import edgewarden
from tests.support.model_variants import release
from tests.support.mosquitto import Mosquitto
from tests.support.fake_board import Rig, install
from tests.support.schemas import checked
from tests.system.test_device import background, unhurried, wait_for
from training.scalpel.simulator import RATE_HZ, record

RELEASED = Path(__file__).parents[1] / "released"
PACKAGED = (Path(__file__).parents[2] / "firmware/package/device.toml").read_text().replace("@HOSTNAME@", "cart")
FAULT = "GPIO27"


@cache
def simulated(label):
    return record(np.random.default_rng(11), [(label, 6)])[0]


class Site:
    """A device with the first release's small scalpel model. calm.wav is calm, and fault.wav is too fast from 1 s."""

    def __init__(self, folder, monitors='{name="cut", source="file:calm.wav", alarm_pin="GPIO17"}', more=""):
        calm, fault = simulated("stable"), simulated("too_fast")
        soundfile.write(folder / "calm.wav", np.tile(calm, 10), RATE_HZ)
        soundfile.write(folder / "fault.wav", np.concatenate([calm[:RATE_HZ], np.tile(fault, 10)]), RATE_HZ)
        self.folder, self.state, self.rig = folder, folder / "state", Rig(folder, has_priority=True)
        self.bundle = read_bundle(RELEASED / "bundles/scalpel.ewb")
        gpio = f'[gpio]\ndriver = "rpi"\nfault_pin = "{FAULT}"\n'
        self.config = install(self.bundle, folder, f'state_dir = "state"\nmonitor = [{monitors}]\n{gpio}{more}')
        self.command = [sys.executable, "-m", "edgewarden", "run", "--json", "--config", str(self.config)]

    def edit(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new))

    def variant(self, version, **changes):
        return release(self.bundle, self.folder / "bench.key", self.folder / f"{version}.ewb", version, **changes)

    def patch(self, code):
        """Has the device run this first."""
        self.command[1:3] = ["-c", f"{code}\nfrom edgewarden.cli import main\nmain()"]

    def run(self):
        return subprocess.run(self.command, env=self.rig.environment, capture_output=True, text=True, timeout=60)

    @contextmanager
    def device(self, prefix=()):
        (self.folder / "pins.log").write_text("")
        with (
            (self.folder / "events.jsonl").open("w") as events,
            (self.folder / "log").open("w") as log,
            background(*prefix, *self.command, env=self.rig.environment, stdout=events, stderr=log) as process,
        ):
            yield process
            process.terminate()
            process.wait(30)

    def levels(self, pin=FAULT):
        return [level for _, level in self.rig.levels(pin)]

    def is_healthy(self):
        return self.levels()[-1:] == [False]

    def events(self, **fields):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        events = unhurried([checked("event", json.loads(line)) for line in lines])
        return [event for event in events if fields.items() <= event.items()]

    def wait(self, **fields):
        return wait_for(lambda: self.events(**fields))[0]

    def log(self):
        return (self.folder / "log").read_text()

    @contextmanager
    def systemd(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(self.folder / "notify"))
            systemd.settimeout(30)
            self.rig.environment["NOTIFY_SOCKET"] = systemd.getsockname()
            yield systemd


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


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
        ('name="cut"', 'name="other"', "has no model yet"),
    ],
)
def test_a_device_that_cannot_start_leaves_the_fault_pin_active(site, old, new, told):
    site.edit(old, new)
    done = site.run()
    assert (done.returncode, done.stderr.count("\n"), told in done.stderr) == (1, 1, True)
    assert site.levels() == [True]


def test_the_fault_pin_is_claimed_before_any_large_library_loads(site):
    site.patch("import sys\nsys.modules.update(numpy=None, cryptography=None)")
    assert (site.run().returncode, site.levels()) == (1, [True])


def test_no_single_typo_in_the_packaged_config_makes_the_fault_pin_show_health(tmp_path):
    text = re.sub(r" *#.*", "", PACKAGED)
    (path := tmp_path / "device.toml").write_text(text)
    assert load_config(path).resting_levels[FAULT] is False  # as a dead board's resistor makes it
    found = []
    for place in range(len(text)):
        for typo in ("", "x", text[place] * 2):
            path.write_text(text[:place] + typo + text[place + 1 :])
            _, driver, pin, is_high = read_essentials(path)
            found.append(is_high if driver and pin == FAULT else None)
            assert found[-1] is not True, path.read_text()
    assert found.count(False) > 0.9 * len(found)


def test_under_systemd_it_holds_the_fault_pin_and_starts_once_the_config_is_mended(site):
    site.edit("allow_simulated", "alow_simulated")
    with site.systemd() as systemd, site.device() as device:
        assert b"WATCHDOG=1\nSTATUS=Not monitoring" in systemd.recv(999)
        assert (site.levels(), device.poll()) == ([True], None)
        site.edit("alow_simulated", "allow_simulated")
        wait_for(lambda: systemd.recv(999).endswith(b"STATUS="))
        wait_for(site.is_healthy)
    assert (device.returncode, site.levels()[-1]) == (0, True)


def test_a_line_is_not_let_go_between_two_tries(monkeypatch):
    """A pipe stands in for the kernel's line request, which also lasts as long as any copy of its descriptor."""
    watched, line = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(held_pins.GpiodPins, "__init__", lambda *_: None)
    monkeypatch.setattr(held_pins.GpiodPins, "descriptors", [line])
    monkeypatch.setattr("hw.gpio.outputs_persist", lambda: False)
    pins = held_pins.HeldPins()
    pins.claim("gpiod", {FAULT: True})
    pins.keep_across_exec()
    assert (pins.are_released_at_exit, os.get_inheritable(line)) == (True, True)
    with pytest.raises(BlockingIOError):
        os.read(watched, 1)
    held_pins.HeldPins().claim("gpiod", {FAULT: True})
    assert os.read(watched, 1) == b""
    os.close(watched)


def test_it_stays_where_the_driver_would_release_the_fault_pin(site):
    site.edit('"rpi"', '"jetson"')
    site.edit("allow_simulated", "alow_simulated")
    site.patch("import hw.gpio\nhw.gpio.outputs_persist = lambda: False")
    with site.device() as device:
        wait_for(lambda: site.log().count("did you mean") == 2)
        assert (set(site.levels()), device.poll()) == ({True}, None)


def test_a_second_run_does_not_touch_the_first_ones_pins(site):
    with site.device():
        wait_for(site.is_healthy)
        site.rig.environment["PIN_LOG"] = str(site.folder / "second.log")
        assert "another `edgewarden run`" in site.run().stderr
        site.edit('state_dir = "state"', "")
        assert "state_dir" in site.run().stderr
    assert not (site.folder / "second.log").exists()


def test_a_monitor_without_an_intact_model_fails_alone_until_a_flash(tmp_path):
    site = Site(tmp_path, '{name="a", source="file:calm.wav"}, {name="b", source="file:fault.wav"}')
    (site.state / "monitors/a/active.ewb").write_bytes(b"")
    with site.device():
        failure = site.wait(monitor="a", status="failure", cause="no_model")
        assert "active.ewb: not a bundle, or damaged" in failure["message"]
        site.wait(monitor="b", kind="alarm")
        assert site.levels() == [True]
        edgewarden("flash", site.variant("2"), "--config", site.config, "--monitor", "a")
        site.wait(monitor="a", status="ok", model="2")


def test_under_systemd_a_device_with_no_model_at_all_waits_for_a_flash(site):
    (site.state / "monitors/cut/active.ewb").write_bytes(b"worn")
    with site.systemd(), site.device():
        site.wait(status="failure", cause="no_model")
        assert site.levels() == [True]
        assert "running device" in edgewarden("flash", site.variant("2"), "--config", site.config)
        wait_for(site.is_healthy)


def test_the_console_shows_a_monitor_without_a_model_and_a_fleet_flash_mends_it(tmp_path):
    with closing(Mosquitto(tmp_path)) as broker:
        port = free_port()
        site = Site(tmp_path, more=f'[mqtt]\nurl = "{broker.url}"\n[console]\nport = {port}')
        config = load_config(site.config)
        ModelManager(config, config.monitor[0], SimpleQueue()).start()  # it has run before
        (site.state / "monitors/cut/active.ewb").write_bytes(b"worn")
        with site.systemd(), site.device():
            wait_for(lambda: any(event.get("cause") == "no_model" for event in broker.events))
            wait_for(lambda: "The console is at" in site.log())
            with urlopen(f"http://127.0.0.1:{port}/api/live") as answer:
                assert json.load(answer)["monitors"][0]["health"] == "failure"
            edgewarden("flash", site.variant("2"), "--broker", broker.url, "--key", tmp_path / "bench.key", "--all")
            wait_for(site.is_healthy)


def test_it_monitors_on_a_read_only_state_folder(tmp_path):
    site = Site(tmp_path, '{name="cut", source="file:fault.wav", alarm_pin="GPIO17"}')
    mount = f'mount --bind "{site.state}" "{site.state}" && mount -o remount,bind,ro "{site.state}" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        # Permissions stand in for the mount, and root has to give up its right to pass them.
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
        for path in (site.state, *site.state.rglob("*")):
            path.chmod(0o555)
    with site.device(prefix):
        site.wait(kind="alarm")
        site.wait(status="maintenance", cause="disk_full")
        assert (site.levels("GPIO17")[-1], site.levels()[-1]) == (True, True)
    assert not (site.state / "outbox.sqlite").exists()
    assert "Traceback" not in site.log()


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ('[console]\ntoken_file = "absent"', "The console is off"),
        ('[mqtt]\nurl = "mqtts://127.0.0.1:1"\nca_file = "absent"', "MQTT is off"),
    ],
)
def test_a_console_or_a_broker_that_cannot_be_set_up_stops_no_alarm(tmp_path, more, told):
    site = Site(tmp_path, '{name="cut", source="file:fault.wav"}', more)
    with site.device():
        site.wait(status="maintenance", cause="service_fault")
        site.wait(kind="alarm")
    assert told in site.log()


def test_a_console_whose_port_is_taken_stops_no_alarm(tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        site = Site(tmp_path, '{name="cut", source="file:fault.wav"}', f"[console]\nport = {taken.getsockname()[1]}")
        with site.device():
            site.wait(kind="alarm")
    assert "The console cannot listen" in site.log()


def test_a_missing_key_file_refuses_flashes_while_the_model_goes_on(site, refusal):
    (site.folder / "bench.pub").unlink()
    with site.device():
        site.wait(status="maintenance", cause="damaged_keys", model="1")
        assert "bench.pub: No such file" in refusal("flash", site.variant("2"), "--config", site.config)
        assert site.levels()[-1]


@pytest.mark.parametrize(("command", "module"), [("run", "typer"), ("replay", "numpy"), ("run", "numpy")])
def test_ctrl_c_while_modules_load_is_silent(site, command, module):
    site.patch(
        "import signal, sys\n"
        f"sys.addaudithook(lambda name, args: name == 'import' and args[0] == {module!r} and signal.raise_signal(2))"
    )
    site.command[3] = command
    done = site.run()
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


@pytest.mark.parametrize("sample", [1e20, np.nan, -np.inf])
def test_an_absurd_sample_gives_one_line(tmp_path, sample):
    sound, rate_hz = soundfile.read(RELEASED / "inputs/scalpel.flac")
    sound[rate_hz // 2] = sample
    soundfile.write(tmp_path / "odd.wav", sound, rate_hz, "FLOAT")
    command = [sys.executable, "-m", "edgewarden", "replay", RELEASED / "bundles/scalpel.ewb", tmp_path / "odd.wav"]
    (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "odd.wav: holds" in line


@pytest.mark.parametrize(
    "lines",
    [
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", GPIO27]',
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", "GPIO27]',
        'fault_pin = "GPIO27"\nactive_low = ["GPIO17", GPIO27"]',
        'fault_pin = "GPIO27"\nactive_low: GPIO27',
        'fault_pin = "GPIO2',
        'fault_pin = "GPIO27"\nactive_low = ["',
    ],
)
def test_broken_toml_never_drives_a_pin_to_the_healthy_level(tmp_path, lines):
    (path := tmp_path / "device.toml").write_text(f'[[monitor]]\nalarm_pin = "GPIO17"\n[gpio]\n{lines}')
    assert read_essentials(path).fault_is_high is not True
