"""The real `edgewarden run` through restarts and commands, and the crew's tools on the documented broker."""

import json
import os
import signal
import socket
from contextlib import closing

import jinja2
import numpy as np
import pytest
import soundfile

from edge_app.config.broker import Broker
from edge_app.config.device import load_config
from edge_app.service.outputs.mqtt.home_assistant import discovery
from edgewarden.demo.broker import HOST
from edgewarden.remote.session import Session
from hw.errors import InputError
from tests.support.broker_rig import BrokerRig
from tests.support.documented_broker import documented_broker
from tests.support.events import besides_health
from tests.support.fake_board import realtime_pid
from tests.support.processes import edgewarden, wait_for
from tests.support.schemas import checked
from training.scalpel.simulator import RATE_HZ, record

PINS = '{name="cut", source="alsa:mic", alarm_pin="GPIO17", horn_pin="GPIO18"%s}'


@pytest.fixture
def rig(tmp_path, scalpel_model):
    return BrokerRig(tmp_path, scalpel_model)


@pytest.fixture
def onset(cut):
    """It ends amid the fault."""
    return cut[: RATE_HZ * 19 // 10]


def kinds(events):
    return [event["kind"] for event in besides_health(events)]


def test_an_alarm_its_acknowledgement_and_its_events_outlast_kill_9_without_a_broker(rig, cut, onset):
    rig.configure(monitors=PINS % "", gpio='ack_pin = "GPIO23"')
    with rig.device() as device:
        rig.play(onset)
        wait_for(lambda: rig.levels("GPIO18")[-1])
        (rig.folder / "GPIO23").touch()
        wait_for(lambda: kinds(rig.events()) == ["alarm", "ack"])
        assert (rig.levels("GPIO17")[-1], rig.levels("GPIO18")[-1]) == (True, False)
        for pid in (realtime_pid(device), device.pid):
            os.kill(pid, signal.SIGKILL)
    before = besides_health(rig.events())
    with rig.broker(), rig.device():
        wait_for(lambda: rig.messages("cut/state"))
        first = rig.messages("cut/state")[0]
        assert [first[key] for key in ("alarm", "alarm_state", "acknowledged_by")] == [
            "active",
            "acknowledged",
            "the button",
        ]
        assert (rig.levels("GPIO17"), rig.levels("GPIO18")) == ([False, True], [False])
        rig.play(np.tile(cut[: RATE_HZ * 3 // 2], 2))
        wait_for(lambda: "clear" in kinds(rig.messages("cut/event")))
    after = besides_health(rig.messages("cut/event"))
    assert (after[:2], kinds(after)) == (before, ["alarm", "ack", "clear"])


def test_shelving_ends_by_itself_and_standby_comes_by_pin_or_command(rig, onset):
    rig.configure(monitors=PINS % ', running_pin="GPIO24", shelve_limit_s=1')
    with rig.broker(), rig.device():
        wait_for(lambda: rig.messages("cut/state"))
        rig.play(onset)
        assert (rig.messages("cut/state")[0]["standby"], rig.levels("GPIO17")) == (True, [False])
        (rig.folder / "GPIO24").touch()
        wait_for(lambda: "running" in kinds(rig.events()))
        rig.play(onset)
        wait_for(lambda: rig.levels("GPIO18")[-1])
        rig.command(command="shelve", seconds=3600, id="a")
        wait_for(lambda: "unshelve" in kinds(rig.events()))
        assert rig.levels("GPIO18") == [False, True, False, True]
        rig.command(command="shelve", seconds=3600, id="a")
        rig.command(command="standby")
        wait_for(lambda: len(rig.messages("reply")) == 3)
        assert rig.levels("GPIO17")[-1]  # until the machine is heard to be at rest
        rig.play(0 * onset)
        wait_for(lambda: not rig.levels("GPIO17")[-1])
        wait_for(lambda: "clear" in kinds(rig.events()))
    assert [reply.get("seconds") or reply["ok"] for reply in rig.messages("reply")] == [{"cut": 1}, False, True]
    assert kinds(rig.events()) == ["standby", "running", "alarm", "shelve", "unshelve", "standby", "clear"]


def test_a_full_outbox_keeps_the_alarms_and_reports_its_loss(rig, onset):
    rig.configure(
        monitors=PINS % ', running_pin="GPIO24"', mqtt=f'url = "mqtt://{HOST}:{rig.port}"\noutbox_events = 10'
    )
    (running := rig.folder / "GPIO24").touch()
    with rig.device():
        rig.play(onset)
        for count in range(1, 14):
            running.unlink() if count % 2 else running.touch()
            wait_for(lambda count=count: len(kinds(rig.events())) >= count + 1)
    with rig.broker(), rig.device():
        (loss,) = wait_for(lambda: [event for event in rig.messages("cut/event") if event["kind"] == "loss"])
    assert (kinds(rig.messages("cut/event"))[0], loss["cause"]) == ("alarm", "full")
    assert loss["lost"]["events"] >= 4
    assert loss["lost"]["metrics"] >= 1


def test_the_watchdog_is_fed_only_while_the_loop_turns(rig):
    rig.configure()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(rig.folder / "notify"))
        rig.board.environment["NOTIFY_SOCKET"] = address
        with rig.device() as device:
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


def test_the_crew_answers_an_alarm_and_only_engineers_get_evidence(rig, onset, refusal, monkeypatch):
    folder = rig.folder
    crew, engineer = (("--broker", folder / f"{person}.toml") for person in ("crew", "engineer"))

    def row():
        (only,) = json.loads(edgewarden("watch", *crew, "--json"))
        return only["alarm"], only["alarm_state"], only["cause"]

    with documented_broker(folder) as (port, people_port):
        identity = 'ca_file = "ca.crt"\ncert_file = "cart.crt"\nkey_file = "cart.key"'
        rig.configure(monitors=PINS % "", mqtt=f'url = "mqtts://{HOST}:{port}"\n{identity}')
        login = Broker(
            url=f"mqtts://{HOST}:{people_port}",
            ca_file=folder / "ca.crt",
            username="crew",
            password_file=folder / "password",
        )
        with rig.device() as device:
            rig.play(onset)
            with closing(Session(login, ["#"])) as forger:
                forger.publish("edgewarden/cart/ghost/state", b'{"alarm": "normal"}')
                with pytest.raises(InputError, match="may not write edgewarden/cart/ghost/state"):
                    forger.flush()
            assert row() == ("active", "unacknowledged", "no_samples")
            assert edgewarden("ack", "cart", *crew, "--by", "Kim") == "Acknowledged: cut.\n"
            assert "cut for 480 minutes" in edgewarden("shelve", "cart", *crew, "--minutes", 9999)
            assert "has no monitor 'x'" in refusal("ack", "cart", *crew, "--monitor", "x")
            assert "is not a name" in refusal("ack", "#", *crew)
            evidence = next(event["evidence"] for event in rig.events() if event["kind"] == "alarm")
            edgewarden("evidence", "cart", evidence, *engineer, "--out", folder / "fetched")
            assert [path.name for path in (folder / "fetched").iterdir()] == [f"{evidence}.png"]
            assert list(folder.rglob("*.wav")) == []
            edgewarden("reset", "cart", *crew)
            monkeypatch.setattr("edgewarden.remote.download._FIRST_PATIENCE_S", 1)
            assert "may not read its evidence" in refusal("evidence", "cart", evidence, *crew)
            assert [(event["kind"], event.get("by")) for event in besides_health(rig.events())] == [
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


def test_a_refusal_by_the_broker_raises_the_fault_pin_until_the_rules_are_mended(rig):
    soundfile.write(rig.folder / "calm.wav", record(np.random.default_rng(11), [("stable", 45)])[0], RATE_HZ)
    rig.configure("file:calm.wav")
    (rules := rig.folder / "acl").write_text("topic readwrite #\ntopic deny edgewarden/cart/cut/event\n")
    standby = ("standby", "cart", "--broker", f"mqtt://{HOST}:{rig.port}")
    with rig.broker(f"acl_file {rules}") as broker, rig.device():
        wait_for(lambda: "ok" in [state["health"] for state in rig.messages("cut/state")])
        edgewarden(*standby, "--by", "Lee")
        edgewarden(*standby, "--end", "--by", "Kim")
        wait_for(lambda: rig.messages("cut/state")[-1]["cause"] == "broker_refusal")
        assert (rig.levels("GPIO27")[-1], rig.messages("cut/event")) == (True, [])
        rules.write_text("topic readwrite #\n")
        broker.send_signal(signal.SIGHUP)
        wait_for(lambda: not rig.levels("GPIO27")[-1])
        wait_for(lambda: len(kinds(rig.messages("cut/event"))) == 2)
    told = [(event["kind"], event["by"]) for event in besides_health(rig.messages("cut/event"))]
    assert told == [("standby", "Lee"), ("running", "Kim")]


def test_home_assistant_gets_an_entity_for_each_role_and_never_takes_unknown_for_off(rig):
    rig.configure(mqtt=f'url = "mqtt://{HOST}:{rig.port}"\nhome_assistant = true')
    topic, config = discovery(load_config(rig.config), "0")
    with rig.broker(), rig.device():
        wait_for(lambda: f"{topic} " in (rig.folder / "mqtt.log").read_text())
        state = wait_for(lambda: rig.messages("cut/state"))[0]
    entities = config["components"]
    assert len({entity["unique_id"] for entity in entities.values()}) == 7

    def value(role, **changes):
        return jinja2.Template(entities[f"cut--{role}"]["value_template"]).render(value_json=state | changes)

    assert [value("alarm", alarm=alarm) for alarm in ("active", "normal", "unknown")] == ["ON", "OFF", "None"]
    assert [value("fault"), value("fault", health="ok"), value("health")] == ["ON", "OFF", "starting"]
    states = (("active", "unusual", "none"), ("active", "too_fast", "confirmed"), ("normal", "stable", "provisional"))
    shown = [value("unusual", alarm=alarm, label=label, baseline=baseline) for alarm, label, baseline in states]
    assert [*shown, value("unusual", baseline="confirmed")] == ["ON", "OFF", "None", "None"]
    assert [value("distance", distance=distance) for distance in (0.4, None)] == ["0.4", "None"]
    assert checked("command", json.loads(entities["cut--acknowledge"]["payload_press"]))["command"] == "ack"
