"""The real `edgewarden run` through restarts and commands, and the crew's tools on the documented broker."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing, contextmanager

import jinja2
import numpy as np
import pytest
import soundfile

from edge_app.config.broker import Broker
from edge_app.config.device import load_config
from edge_app.service.outputs.mqtt.home_assistant import discovery
from edgewarden.demo.broker import HOST, free_port
from edgewarden.remote.session import Session
from hw.errors import InputError
from tests.conftest import edgewarden
from tests.support.fake_board import realtime_pid
from tests.support.schemas import DOCS, checked
from tests.system.test_device import Plant, background, wait_for
from training.scalpel.simulator import RATE_HZ, record

PINS = '{name="cut", source="alsa:mic", alarm_pin="GPIO17", horn_pin="GPIO18"%s}'


@pytest.fixture
def plant(tmp_path, scalpel_model):
    return Plant(tmp_path, scalpel_model)


@pytest.fixture
def onset(cut):
    """It ends amid the fault."""
    return cut[: RATE_HZ * 19 // 10]


def kinds(events):
    return [event["kind"] for event in events if event["kind"] != "health"]


def test_an_alarm_its_acknowledgement_and_its_events_outlast_kill_9_without_a_broker(plant, cut, onset):
    plant.configure(monitors=PINS % "", gpio='ack_pin = "GPIO23"')
    with plant.device() as device:
        plant.play(onset)
        wait_for(lambda: plant.levels("GPIO18")[-1])
        (plant.folder / "GPIO23").touch()
        wait_for(lambda: kinds(plant.events()) == ["alarm", "ack"])
        assert (plant.levels("GPIO17")[-1], plant.levels("GPIO18")[-1]) == (True, False)
        for pid in (realtime_pid(device), device.pid):
            os.kill(pid, signal.SIGKILL)
    before = [event for event in plant.events() if event["kind"] != "health"]
    with plant.broker(), plant.device():
        wait_for(lambda: plant.messages("cut/state"))
        first = plant.messages("cut/state")[0]
        assert [first[key] for key in ("alarm", "alarm_state", "acknowledged_by")] == [
            "active",
            "acknowledged",
            "the button",
        ]
        assert (plant.levels("GPIO17"), plant.levels("GPIO18")) == ([False, True], [False])
        plant.play(np.tile(cut[: RATE_HZ * 3 // 2], 2))
        wait_for(lambda: "clear" in kinds(plant.messages("cut/event")))
    after = [event for event in plant.messages("cut/event") if event["kind"] != "health"]
    assert (after[:2], kinds(after)) == (before, ["alarm", "ack", "clear"])


def test_shelving_ends_by_itself_and_standby_comes_by_pin_or_command(plant, onset):
    plant.configure(monitors=PINS % ', running_pin="GPIO24", shelve_limit_s=1')
    with plant.broker(), plant.device():
        wait_for(lambda: plant.messages("cut/state"))
        plant.play(onset)
        assert (plant.messages("cut/state")[0]["standby"], plant.levels("GPIO17")) == (True, [False])
        (plant.folder / "GPIO24").touch()
        wait_for(lambda: "running" in kinds(plant.events()))
        plant.play(onset)
        wait_for(lambda: plant.levels("GPIO18")[-1])
        plant.command(command="shelve", seconds=3600, id="a")
        wait_for(lambda: "unshelve" in kinds(plant.events()))
        assert plant.levels("GPIO18") == [False, True, False, True]
        plant.command(command="shelve", seconds=3600, id="a")
        plant.command(command="standby")
        wait_for(lambda: len(plant.messages("reply")) == 3)
        assert plant.levels("GPIO17")[-1]  # until the machine is heard to be at rest
        plant.play(0 * onset)
        wait_for(lambda: not plant.levels("GPIO17")[-1])
        wait_for(lambda: "clear" in kinds(plant.events()))
    assert [reply.get("seconds") or reply["ok"] for reply in plant.messages("reply")] == [{"cut": 1}, False, True]
    assert kinds(plant.events()) == ["standby", "running", "alarm", "shelve", "unshelve", "standby", "clear"]


def test_a_full_outbox_keeps_the_alarms_and_reports_its_loss(plant, onset):
    plant.configure(
        monitors=PINS % ', running_pin="GPIO24"', mqtt=f'url = "mqtt://{HOST}:{plant.port}"\noutbox_events = 10'
    )
    (running := plant.folder / "GPIO24").touch()
    with plant.device():
        plant.play(onset)
        for count in range(1, 14):
            running.unlink() if count % 2 else running.touch()
            wait_for(lambda count=count: len(kinds(plant.events())) >= count + 1)
    with plant.broker(), plant.device():
        (loss,) = wait_for(lambda: [event for event in plant.messages("cut/event") if event["kind"] == "loss"])
    assert (kinds(plant.messages("cut/event"))[0], loss["cause"]) == ("alarm", "full")
    assert loss["lost"]["events"] >= 4
    assert loss["lost"]["metrics"] >= 1


def test_the_watchdog_is_fed_only_while_the_loop_turns(plant):
    plant.configure()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(plant.folder / "notify"))
        plant.rig.environment["NOTIFY_SOCKET"] = address
        with plant.device() as device:
            assert [systemd.recv(99) for _ in range(2)] == [b"READY=1\nWATCHDOG=1"] * 2
            os.kill(child := realtime_pid(device), signal.SIGSTOP)
            systemd.settimeout(2)
            try:
                with pytest.raises(TimeoutError):
                    [systemd.recv(99) for _ in range(10)]
            finally:
                os.kill(child, signal.SIGCONT)
            systemd.settimeout(30)
            assert systemd.recv(99)


@contextmanager
def documented_broker(folder):
    """docs/operating/mosquitto, moved to loopback. Yields the devices' port, and writes a file for each person."""

    def openssl(name, *more):
        request = ("req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}")
        subprocess.run(
            ["openssl", *request, "-keyout", f"{name}.key", "-out", f"{name}.crt", *more],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    openssl("ca", "-addext", "keyUsage=keyCertSign")
    for name in ("broker", "cart"):
        openssl(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{HOST}")
    ports = {8883: free_port(), 8884: free_port()}
    (folder / "passwords").touch(0o600)
    (folder / "password").write_text("secret\n")
    for person in ("crew", "engineer"):
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", person, "secret"], check=True)
        login = f'username = "{person}"\npassword_file = "password"'
        (folder / f"{person}.toml").write_text(
            f'[mqtt]\nurl = "mqtts://{HOST}:{ports[8884]}"\nca_file = "ca.crt"\n{login}'
        )
    shutil.copy(DOCS / "operating" / "mosquitto" / "acl", folder)
    text = (DOCS / "operating" / "mosquitto" / "mosquitto.conf").read_text()
    for old, new in (
        ("/etc/mosquitto", folder),
        ("/var/lib/mosquitto", folder),
        *((f"listener {a}", f"listener {b} {HOST}") for a, b in ports.items()),
    ):
        text = text.replace(old, str(new))
    (folder / "mosquitto.conf").write_text(f"user root\n{text}")
    mosquitto = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    with background(mosquitto, "-c", folder / "mosquitto.conf", stderr=subprocess.PIPE, text=True) as broker:
        assert any("running" in line for line in broker.stderr)
        yield ports[8883], ports[8884]


def test_the_crew_answers_an_alarm_and_only_engineers_get_evidence(plant, onset, refusal, monkeypatch):
    folder = plant.folder
    crew, engineer = (("--broker", folder / f"{person}.toml") for person in ("crew", "engineer"))

    def row():
        (only,) = json.loads(edgewarden("watch", *crew, "--json"))
        return only["alarm"], only["alarm_state"], only["cause"]

    with documented_broker(folder) as (port, people_port):
        identity = 'ca_file = "ca.crt"\ncert_file = "cart.crt"\nkey_file = "cart.key"'
        plant.configure(monitors=PINS % "", mqtt=f'url = "mqtts://{HOST}:{port}"\n{identity}')
        login = Broker(
            url=f"mqtts://{HOST}:{people_port}",
            ca_file=folder / "ca.crt",
            username="crew",
            password_file=folder / "password",
        )
        with plant.device() as device:
            plant.play(onset)
            with closing(Session(login, ["#"])) as forger:
                forger.publish("edgewarden/cart/ghost/state", b'{"alarm": "normal"}')
                with pytest.raises(InputError, match="may not write edgewarden/cart/ghost/state"):
                    forger.flush()
            assert row() == ("active", "unacknowledged", "no_samples")
            assert edgewarden("ack", "cart", *crew, "--by", "Kim") == "Acknowledged: cut.\n"
            assert "cut for 480 minutes" in edgewarden("shelve", "cart", *crew, "--minutes", 9999)
            assert "has no monitor 'x'" in refusal("ack", "cart", *crew, "--monitor", "x")
            assert "is not a name" in refusal("ack", "#", *crew)
            evidence = next(event["evidence"] for event in plant.events() if event["kind"] == "alarm")
            edgewarden("evidence", "cart", evidence, *engineer, "--out", folder / "fetched")
            assert [path.name for path in (folder / "fetched").iterdir()] == [f"{evidence}.png"]
            assert list(folder.rglob("*.wav")) == []
            edgewarden("reset", "cart", *crew)
            monkeypatch.setattr("edgewarden.remote.download._FIRST_PATIENCE_S", 1)
            assert "may not read its evidence" in refusal("evidence", "cart", evidence, *crew)
            assert [(event["kind"], event.get("by")) for event in plant.events() if event["kind"] != "health"] == [
                ("alarm", None),
                ("ack", "Kim"),
                ("shelve", "crew"),
                ("clear", None),
                ("unshelve", "crew"),
                ("reset", "crew"),
            ]
            for pid in (realtime_pid(device), device.pid):
                os.kill(pid, signal.SIGKILL)
            assert row() == ("unknown", "normal", "offline")
        (folder / "password").write_text("wrong")
        assert "refused the connection" in refusal("watch", *crew)
        assert "cannot be reached" in refusal("watch", "--broker", f"mqtts://{HOST}:{people_port}")


def test_a_refusal_by_the_broker_raises_the_fault_pin_until_the_rules_are_mended(plant):
    soundfile.write(plant.folder / "calm.wav", record(np.random.default_rng(11), [("stable", 45)])[0], RATE_HZ)
    plant.configure("file:calm.wav")
    (rules := plant.folder / "acl").write_text("topic readwrite #\ntopic deny edgewarden/cart/cut/event\n")
    standby = ("standby", "cart", "--broker", f"mqtt://{HOST}:{plant.port}")
    with plant.broker(f"acl_file {rules}") as broker, plant.device():
        wait_for(lambda: "ok" in [state["health"] for state in plant.messages("cut/state")])
        edgewarden(*standby, "--by", "Lee")
        edgewarden(*standby, "--end", "--by", "Kim")
        wait_for(lambda: plant.messages("cut/state")[-1]["cause"] == "broker_refusal")
        assert (plant.levels("GPIO27")[-1], plant.messages("cut/event")) == (True, [])
        rules.write_text("topic readwrite #\n")
        broker.send_signal(signal.SIGHUP)
        wait_for(lambda: not plant.levels("GPIO27")[-1])
        wait_for(lambda: len(kinds(plant.messages("cut/event"))) == 2)
    told = [(event["kind"], event["by"]) for event in plant.messages("cut/event") if event["kind"] != "health"]
    assert told == [("standby", "Lee"), ("running", "Kim")]


def test_home_assistant_gets_an_entity_for_each_role_and_never_takes_unknown_for_off(plant):
    plant.configure(mqtt=f'url = "mqtt://{HOST}:{plant.port}"\nhome_assistant = true')
    topic, config = discovery(load_config(plant.config), "0")
    with plant.broker(), plant.device():
        wait_for(lambda: f"{topic} " in (plant.folder / "mqtt.log").read_text())
        state = wait_for(lambda: plant.messages("cut/state"))[0]
    entities = config["components"]
    assert len({entity["unique_id"] for entity in entities.values()}) == 5

    def value(role, **changes):
        return jinja2.Template(entities[f"cut--{role}"]["value_template"]).render(value_json=state | changes)

    assert [value("alarm", alarm=alarm) for alarm in ("active", "normal", "unknown")] == ["ON", "OFF", "None"]
    assert [value("fault"), value("fault", health="ok"), value("health")] == ["ON", "OFF", "starting"]
    assert checked("command", json.loads(entities["cut--acknowledge"]["payload_press"]))["command"] == "ack"
