"""The device's side of MQTT on a real Mosquitto: slow links, refusals, name clashes and evidence in pieces."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from edge_app.config.broker import Broker
from edge_app.config.device import load_config
from edge_app.core.events import Event
from edge_app.ipc.messages import MetricsReport, StateReport
from edge_app.service.outputs.mqtt.output import MqttOutput
from edge_app.service.parts import ServiceParts
from edge_app.service.storage.outbox import METRICS, Outbox
from edge_app.system.clock import expiring_timestamp, timestamp
from edgewarden.demo.broker import HOST, embedded_broker, free_port
from edgewarden.remote.device_client import DeviceClient
from edgewarden.remote.session import Session
from edgewarden.remote.watch_table import WatchTable
from firmware import keys
from hw.errors import InputError
from tests.support.processes import background, edgewarden, wait_for
from tests.support.schemas import DOCS, checked
from tests.support.throttle import Throttle

EVIDENCE = "e" * 32
MODEL = "20261231.194403-afb66ba5"
STATE = {
    **{"label": "no_leak", "confidence": 0.987, "alarm": "normal", "alarm_state": "normal", "acknowledged_by": None},
    **{"acknowledged_at": None, "suppressed": False, "standby": False, "health": "ok", "cause": None, "model": MODEL},
    **{"alarm_id": None, "at_rest": False},
}
WATCH = ("-m", "edgewarden", "watch", "--json", "--broker")
COUNTS = ("steps", "decisions", "missed_deadlines", "overruns", "catch_ups", "dropped_frames", "lost_events")
STEP_MS = {"p50": 1.234, "p99": 2.345, "p99_9": 3.456, "max": 4.567}


class Device:
    """The real MQTT output, outbox and archive, under a loop that makes up a state every second."""

    def __init__(self, folder, port, monitors=2, evidence=b"", has_login=True):
        folder.mkdir()
        keys.generate(folder / "key")
        self.names = [f"sensor-{index}" for index in range(monitors)]
        (folder / "device.toml").write_text(
            'device = "cart"\nstate_dir = "."\ntrusted_keys = ["key.pub"]\n'
            + "".join(f'[[monitor]]\nname = "{name}"\nsource = "file:none"\n' for name in self.names)
            + f'[mqtt]\nurl = "mqtt://{HOST}:{port}"\n'
            + 'username = "cart"' * has_login
        )
        config = load_config(folder / "device.toml")
        self.outbox = Outbox(folder / "outbox.sqlite", 10_000)
        self.commands = []
        self.parts = ServiceParts(config, {}, self.outbox, ["mqtt"], self._take_command, lambda _: None)
        self.parts.archive.keep(self.names[0], EVIDENCE, {".wav": evidence, ".json": b"{}"})
        self.mqtt = MqttOutput(config.mqtt, self.parts, self.parts.cursors["mqtt"])
        self.health_flags = self.mqtt.tend(time.monotonic()).health_flags
        self.lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def tell(self, monitor=0, kind="alarm", **details):
        event = Event(kind, 1.0, "A tube leaks in the superheater. Call the boiler's engineer.", "superheater", 0.9)
        payload = event.stamp("cart", self.names[monitor], MODEL, timestamp()) | {"evidence": EVIDENCE, **details}
        with self.lock:
            self.outbox.put_event(payload)
        return payload["id"]

    def has(self, cause):
        return self.health_flags[cause]

    def _take_command(self, command):
        self.commands.append(command)
        return True

    def close(self):
        if not self._stopping.is_set():
            self._stopping.set()
            self._thread.join()
            self.mqtt.publisher.close()
            self.outbox.close()

    def _run(self):
        second = None
        while not self._stopping.wait(0.01):
            with self.lock:
                if second != (second := int(time.monotonic())):
                    states = {name: STATE | expiring_timestamp(5.0) for name in self.names}
                    metrics = {**timestamp(), "step_ms": STEP_MS, "level_db": -20.5, **dict.fromkeys(COUNTS, 0)}
                    for name, state in states.items():
                        self.parts.state_cache.states[name] = state
                        self.mqtt.take(StateReport(name, state))
                        if second % 5 == 0 and self.mqtt.publisher.is_connected:
                            self.mqtt.take(MetricsReport(name, metrics))
                self.parts.state_cache.heard_at_s = time.monotonic()
                self.health_flags = self.mqtt.tend(time.monotonic()).health_flags


class Site:
    def __init__(self, folder, stack):
        self.folder = folder
        self.stack = stack
        self.port = free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        self.heard = []

    def own(self, thing):
        return self.stack.enter_context(closing(thing))

    def start_broker(self, settings="", username="engineer"):
        path = self.folder / "mosquitto.conf"
        path.write_text(f"user root\nlistener {self.port} {HOST}\nallow_anonymous true\nlog_dest none\n{settings}")
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.broker = self.stack.enter_context(background(program, "-c", path))

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.port)) == 0

        wait_for(is_listening)
        self.session = self.own(Session(Broker(url=self.url, username=username), ["edgewarden/#"]))

    def write_rules(self, *without, more=""):
        """The documented ones, less some lines."""
        lines = (DOCS / "operating" / "mosquitto" / "acl").read_text().splitlines()
        assert set(without) <= set(lines)
        (self.folder / "acl").write_text("\n".join([*(line for line in lines if line not in without), more]))
        return f"acl_file {self.folder / 'acl'}\n"

    def device(self, name="a", port=None, **options):
        return self.own(Device(self.folder / name, port or self.port, **options))

    def payloads(self, kind):
        self.heard += self.session.messages(0.05)
        return [checked(kind, each.payload) for each in self.heard if each.levels[-1] == kind]

    def event_ids(self):
        return [event["id"] for event in self.payloads("event")]


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


@pytest.mark.parametrize("has_buffer", [True, False])
def test_an_alarm_passes_eight_monitors_and_evidence_at_9600_bits_a_second(site, has_buffer):
    site.start_broker()
    link = site.own(Throttle(site.port, 9600, has_buffer))
    device = site.device(port=link.port, monitors=8, evidence=bytes(500_000))
    wait_for(lambda: site.payloads("state"))
    fetch = ("-m", "edgewarden", "evidence", "cart", EVIDENCE, "--broker", site.url, "--out", site.folder)
    with (
        background(sys.executable, *fetch),
        background(sys.executable, *WATCH, site.url, stdout=subprocess.PIPE) as watch,
    ):
        wait_for(lambda: site.payloads("evidence"))
        for pause_s in (0.1, 1.4, 2.3):
            time.sleep(pause_s)
            with device.lock:
                alarm_id = device.tell()
                sent_before = len(link.sent_up)
            wait_for(lambda alarm_id=alarm_id: alarm_id in site.event_ids())
            bytes_until_alarm = link.sent_up.index(b"}", link.sent_up.index(alarm_id.encode())) - sent_before
            assert 8 * bytes_until_alarm / 9600 < 2  # seconds of the link's time
        wait_for(lambda: len(site.payloads("evidence")) > 1)
        assert [row["health"] for row in json.load(watch.stdout)] == ["ok"] * 8
    assert link.connections == 1
    link.bits_per_s = 1e7


def test_stored_events_keep_their_order_and_pass_stored_metrics_and_states(site):
    link = site.own(Throttle(site.port, 1e6, True))
    site.start_broker()
    device = site.device(port=link.port)
    wait_for(lambda: site.payloads("state"))
    with device.lock:
        device.outbox.put(
            "sensor-0", METRICS, {**timestamp(), "step_ms": None, "level_db": 1, **dict.fromkeys(COUNTS, 0)}
        )
        events = [Event("alarm", 0, "", "x").stamp("cart", device.names[n % 2], MODEL, timestamp()) for n in range(60)]
        for event in events:
            device.outbox.put_event(event)
        device.mqtt.take(StateReport("sensor-0", STATE | {"alarm": "active"} | expiring_timestamp(5.0)))
    wait_for(lambda: not len(device.outbox) and 1 in [each["level_db"] for each in site.payloads("metrics")])
    news = [
        each.payload
        for each in site.heard
        if each.levels[-1] == "event" or each.payload.get("level_db") == 1 or each.payload.get("alarm") == "active"
    ]
    assert news[:60] == events


def test_a_refused_topic_is_said_and_its_events_are_kept_while_the_others_pass(site, caplog):
    only_one = "pattern write edgewarden/%u/sensor-1/event"
    site.start_broker(site.write_rules("pattern write edgewarden/%u/+/event", more=only_one))
    device = site.device()
    refused = [device.tell(0) for _ in range(150)]
    passing = device.tell(1)
    assert wait_for(site.event_ids) == [passing]
    wait_for(lambda: len(device.outbox) == 150)
    assert device.has("broker_refusal")
    assert "refuses edgewarden/cart/sensor-0/event (Not authorized)" in caplog.text
    site.write_rules()
    site.broker.send_signal(signal.SIGHUP)
    wait_for(lambda: not len(device.outbox) and not device.has("broker_refusal"))
    assert site.event_ids() == [passing, *refused]


def test_a_refused_state_is_said(site, caplog):
    site.start_broker(site.write_rules("pattern write edgewarden/%u/+/state"))
    device = site.device()
    wait_for(lambda: device.has("broker_refusal") and "/state (Not authorized)" in caplog.text)


def test_commands_that_the_rules_withhold_in_silence_are_said(site, caplog, monkeypatch):
    monkeypatch.setattr("edge_app.service.outputs.mqtt.subscriptions._ECHO_S", 0.5)
    site.start_broker(site.write_rules("pattern read edgewarden/%u/command"))
    device = site.device()
    wait_for(lambda: device.has("broker_refusal") and "to pass on edgewarden/cart/command" in caplog.text)
    site.write_rules()
    site.broker.send_signal(signal.SIGHUP)
    wait_for(lambda: not device.has("broker_refusal"))
    assert device.commands == []


def test_the_access_rules_of_the_first_release_cause_no_ill_health(site, monkeypatch):
    monkeypatch.setattr("edge_app.service.outputs.mqtt.subscriptions._ECHO_S", 0.1)
    site.start_broker(site.write_rules("pattern read edgewarden/%u/status", "pattern write edgewarden/%u/command"))
    device = site.device()
    wait_for(lambda: len(site.payloads("state")) > 4)
    assert not any(device.health_flags.values())


def test_a_refused_subscription_is_said_to_the_device_and_to_a_person(site, caplog):
    allowed = [{"acltype": "subscribeLiteral", "topic": "edgewarden/#", "allow": True}]
    rules = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
        "roles": [{"rolename": "all", "acls": allowed}],
        "groups": [{"groupname": "anyone", "roles": [{"rolename": "all"}]}],
        "anonymousGroup": "anyone",
    }
    (path := site.folder / "rules.json").write_text(json.dumps(rules))
    plugin = next(Path("/usr/lib").glob("**/mosquitto_dynamic_security.so"))
    site.start_broker(f"plugin {plugin}\nplugin_opt_config_file {path}\n", username=None)
    device = site.device(has_login=False)
    wait_for(lambda: device.has("broker_refusal") and "subscription to edgewarden/cart/command (Not" in caplog.text)
    with pytest.raises(InputError, match="may not read edgewarden/cart/reply"):
        DeviceClient(Broker(url=site.url), "cart")


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_an_event_that_is_too_large_is_kept_and_blocks_no_other(site, limit):
    site.start_broker(f"{limit} 5000\n")
    device = site.device()
    device.tell(message="x" * 6000)
    later = device.tell()
    wait_for(lambda: later in site.event_ids() and len(device.outbox) == 1 and device.has("broker_refusal"))


def test_a_broker_without_mqtt_5_gets_311_and_that_is_said(site, caplog):
    with embedded_broker() as port:
        site.session = Session(Broker(url=f"mqtt://{HOST}:{port}"), ["edgewarden/#"])
        with closing(site.session), closing(Device(site.folder / "a", port)) as device:
            alarm_id = device.tell()
            wait_for(lambda: site.event_ids() == [alarm_id] and len(site.payloads("state")) > 2)
    assert caplog.text.count("lacks MQTT 5") == 2


def test_a_broker_that_hangs_up_once_still_gets_mqtt_5(site, caplog, monkeypatch):
    site.start_broker()
    link = site.own(Throttle(site.port, 1e7, True))
    with socket.create_server((HOST, 0)) as starting:
        ports = iter([starting.getsockname()[1], link.port, link.port])
        monkeypatch.setattr(Broker, "address", property(lambda _: (HOST, next(ports))))
        threading.Thread(target=lambda: starting.accept()[0].close(), daemon=True).start()
        site.own(Session(Broker(url=site.url), ["x"]))
    assert (link.connections, "lacks" in caplog.text) == (2, False)


def test_two_devices_with_one_name_both_know_it_and_both_get_their_alarms_through(site, caplog, monkeypatch):
    site.start_broker(site.write_rules())
    first = site.device("a", monitors=1)
    second = site.device("b", monitors=1)
    wait_for(lambda: first.has("name_clash") and second.has("name_clash"))
    assert caplog.text.count("Name clash") == 2
    alarm_ids = {first.tell(), second.tell()}
    wait_for(lambda: alarm_ids <= set(site.event_ids()))
    (login := site.folder / "crew.toml").write_text(f'[mqtt]\nurl = "{site.url}"\nusername = "crew"')
    rows = json.loads(edgewarden("watch", "--broker", login, "--json"))
    assert [(row["alarm"], row["cause"]) for row in rows] == [("unknown", "name_clash")] * 2
    second.close()
    monkeypatch.setattr("edge_app.service.outputs.mqtt.name_clash._OVER_AFTER_S", 1)
    wait_for(lambda: site.payloads("status")[-1].get("name_clash") is False and not first.has("name_clash"))


def test_the_device_and_a_person_go_on_after_the_broker_has_been_restarted(site):
    site.start_broker()
    device = site.device()
    session = site.session
    wait_for(lambda: site.payloads("state"))
    site.broker.kill()
    wait_for(lambda: not session.is_connected)
    site.start_broker()
    site.session = session
    site.heard = []
    wait_for(lambda: site.payloads("status") and session.is_connected)
    alarm_id = device.tell()
    wait_for(lambda: alarm_id in site.event_ids())
    assert not any(device.health_flags.values())


def test_a_restart_is_no_clash(site):
    site.start_broker()
    for count, name in enumerate("abc", 1):
        with closing(Device(site.folder / name, site.port)) as device:
            wait_for(lambda count=count: len({each["instance"] for each in site.payloads("state")}) == count)
        assert not device.has("name_clash")
    assert wait_for(lambda: site.payloads("status")[-1]["status"] == "offline")
    table = WatchTable()
    for message in site.heard:
        if message.levels[-1] in ("state", "status"):
            table.take(message, time.monotonic())
    assert {row.cause for row in table.rows(time.monotonic())} == {"offline"}


def test_evidence_comes_in_small_pieces_survives_lost_ones_and_is_checked_whole(site, monkeypatch):
    site.start_broker("max_packet_size 32000\n")
    content = np.random.default_rng(0).bytes(1_000_000)
    device = site.device(evidence=content)
    publisher = device.mqtt.publisher
    offsets = []
    send_piece = publisher.send_piece

    def lossy(command_id, offset, data):
        offsets.append(offset)
        if len(offsets) != 20:
            send_piece(command_id, offset, data)

    monkeypatch.setattr(publisher, "send_piece", lossy)
    wait_for(lambda: site.payloads("state"))
    line = site.own(DeviceClient(Broker(url=site.url), "cart", ["evidence"]))
    assert line.evidence(EVIDENCE) == {f"{EVIDENCE}.wav": content, f"{EVIDENCE}.json": b"{}"}
    assert offsets[19] == offsets[20]
    assert len(offsets) < 300
    assert site.payloads("evidence")
    assert site.payloads("reply")
    monkeypatch.setattr(publisher, "send_piece", lambda id_, offset, data: send_piece(id_, offset, data[::-1]))
    with pytest.raises(InputError, match="came damaged"):
        line.evidence(EVIDENCE)
    with pytest.raises(InputError, match="no such evidence"):
        line.evidence("f" * 32)
    with pytest.raises(InputError, match="comes in pieces"):  # as the first release documented it
        site.session.ask("cart", {"command": "evidence", "evidence": EVIDENCE})
