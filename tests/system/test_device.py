"""The real `edgewarden run`, on real libasound and beside a real Mosquitto."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge_app.ipc.messages import CAPACITY, Report, Reporter
from edge_app.realtime.reader import read_source
from edgewarden.demo.broker import HOST, free_port
from firmware import keys
from firmware.bundle import Bundle
from hw.errors import DeviceLostError
from hw.source import SoundBlock
from tests.conftest import edgewarden
from tests.support.fake_board import Rig, realtime_pid
from tests.support.schemas import checked
from training.scalpel.simulator import RATE_HZ


def wait_for(condition):
    """The first truthy result. The limit is against hangs, and is no speed target."""
    deadline_s = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


@contextmanager
def background(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def unhurried(payloads):
    """Without the ill health that a busy test machine causes."""
    kept, is_late = [], False
    for payload in payloads:
        if "health" in payload and payload.get("cause") == "missed_deadlines":
            payload.update(health="ok", cause=None)
        if payload.get("kind") == "health":
            was_late, is_late = is_late, payload["cause"] == "missed_deadlines"
            if is_late or (was_late and payload["status"] == "ok"):
                continue
        kept.append(payload)
    return kept


class Plant:
    """A device's folder, with a broker and a subscriber on demand."""

    def __init__(self, folder, scalpel_model):
        self.folder, self.scalpel_model, self.port = folder, scalpel_model, free_port()
        # Otherwise a busy machine could make a model fail its probation.
        self.config, self.rig = folder / "device.toml", Rig(folder, has_priority=True)

    def configure(self, source="alsa:mic", mqtt=None, monitors=None, names="cut", gpio="", probation_s=600):
        pins = 'alarm_pin="GPIO17", label_pins={too_fast="GPIO6", too_slow="GPIO5"}'
        monitors = monitors or f'{{name="cut", source="{source}", {pins}}}'
        mqtt = mqtt or f'url = "mqtt://{HOST}:{self.port}"'
        self.config.write_text(
            f'device = "cart"\nstate_dir = "{"deep/" * 25}state"\ntrusted_keys = ["{self.scalpel_model.public_key}"]\n'
            f"allow_simulated = true\nprobation_s = {probation_s}\nmonitor = [{monitors}]\n"
            f'[gpio]\ndriver = "rpi"\nfault_pin = "GPIO27"\nheartbeat_pin = "GPIO22"\n{gpio}\n[mqtt]\n{mqtt}\n'
        )
        edgewarden("flash", self.scalpel_model.model, "--config", self.config, "--monitor", names)

    @contextmanager
    def broker(self, more_config=""):
        (self.folder / "mosquitto.conf").write_text(
            f"user root\nlistener {self.port} {HOST}\nallow_anonymous true\n{more_config}"
        )
        mosquitto = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        log = self.folder / "mqtt.log"

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.port)) == 0

        with background(mosquitto, "-c", self.folder / "mosquitto.conf") as broker, log.open("w") as output:
            wait_for(listening)
            address = ("-h", HOST, "-p", str(self.port))
            subprocess.run(["mosquitto_pub", *address, "-t", "ready", "-r", "-m", "1"], check=True)
            with background("mosquitto_sub", *address, "-t", "#", "-q", "1", "-F", "%t %q %p", stdout=output):
                wait_for(log.read_text)
                yield broker

    def messages(self, topic, qos="01"):
        rows = [line.split(" ", 2) for line in (self.folder / "mqtt.log").read_text().split("\n")[:-1]]
        ours = [payload for name, level, payload in rows if name == f"edgewarden/cart/{topic}" and level in qos]
        return unhurried([checked(topic, json.loads(payload)) for payload in ours])

    def events(self):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return unhurried([checked("event", json.loads(line)) for line in lines])

    def command(self, **fields):
        address = ("-h", HOST, "-p", str(self.port), "-t", "edgewarden/cart/command", "-q", "1")
        subprocess.run(["mosquitto_pub", *address, "-m", json.dumps(checked("command", fields))], check=True)

    def levels(self, pin):
        return [level for _, level in self.rig.levels(pin)]

    def play(self, sound):
        self.rig.play(sound, RATE_HZ, 256)

    def device(self):
        return self.rig.device(self.config)


@pytest.fixture
def plant(tmp_path, scalpel_model):
    return Plant(tmp_path, scalpel_model)


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_sound_through_libasound_sets_the_pin_and_reaches_mosquitto(plant, cut):
    plant.configure()
    with plant.broker(), plant.device() as device:
        plant.play(cut)
        assert plant.levels("GPIO17") == plant.levels("GPIO6") == [False, True, False]
        assert plant.levels("GPIO5") == [False]
        # The card now delivers nothing.
        wait_for(lambda: plant.messages("status")[-1]["health"] == "failure")
        assert (plant.levels("GPIO27")[:2], plant.levels("GPIO27")[-1]) == ([True, False], True)
        assert plant.levels("GPIO22").count(True) >= 3
        device.terminate()
        assert device.wait() == 0
        wait_for(lambda: plant.messages("status")[-1]["status"] == "offline")
    events = plant.messages("cut/event", qos="1")
    assert events == plant.events()
    assert [(event["kind"], event.get("label") or event["cause"]) for event in events] == [
        ("alarm", "too_fast"),
        ("clear", "too_fast"),
        ("health", "no_samples"),
    ]
    states = [(state["alarm"], state["health"]) for state in plant.messages("cut/state")]
    assert {("normal", "ok"), ("active", "ok"), ("unknown", "failure")} <= set(states)
    assert plant.messages("cut/state")[-1]["cause"] == "stopped"
    assert all(state["expires"] > state["time"] for state in plant.messages("cut/state"))
    assert plant.messages("cut/metrics")[0]["step_ms"]["p50"] > 0


def test_a_file_gives_replays_decisions_on_each_channel_and_ends_the_run(plant, scalpel_model, cut):
    calm = np.resize(cut[: RATE_HZ * 3 // 2], len(cut))
    soundfile.write(plant.folder / "two.wav", np.stack([calm, cut], axis=1), RATE_HZ)
    plant.configure(
        monitors='{name="cut", source="file:two.wav", channel=1}, {name="calm", source="file:two.wav", channel=0}'
    )
    edgewarden("flash", scalpel_model.model, "--config", plant.config, "--monitor", "calm")
    with plant.broker(), plant.device() as device:
        assert device.wait() == 0
        (metrics,) = wait_for(lambda: plant.messages("cut/metrics"))
    printed = edgewarden(
        "replay", scalpel_model.model, plant.folder / "two.wav", "--config", plant.config, "--monitor", "cut", "--json"
    )
    replayed = [json.loads(line) for line in printed.splitlines()]
    # A loop that falls behind skips decisions, and says so.
    same = ("kind", "label", "device", "monitor", *(() if metrics["catch_ups"] else ("at_s", "confidence")))
    assert len(replayed) == 2
    assert metrics["steps"] >= metrics["decisions"] > 0
    assert [[event[key] for key in same] for event in plant.events()] == [
        [event[key] for key in same] for event in replayed
    ]


def test_pins_work_while_the_service_and_the_broker_are_frozen_and_events_follow(plant, cut):
    plant.configure()
    with plant.broker() as broker, plant.device() as device:
        wait_for(lambda: plant.messages("status"))
        for process in (device, broker):
            process.send_signal(signal.SIGSTOP)
        try:
            plant.play(cut)
            assert plant.levels("GPIO17") == [False, True, False]
        finally:
            for process in (device, broker):
                process.send_signal(signal.SIGCONT)
        wait_for(lambda: "clear" in [event["kind"] for event in plant.messages("cut/event")])


def test_events_wait_for_a_broker_that_starts_late(plant, cut):
    plant.configure()
    with plant.device() as device:
        plant.play(cut)
        assert plant.levels("GPIO17") == [False, True, False]
        device.send_signal(signal.SIGSTOP)  # until the subscriber is there
        with plant.broker():
            device.send_signal(signal.SIGCONT)
            wait_for(lambda: len(plant.messages("cut/event")) >= 2)
    assert plant.messages("cut/event")[:2] == plant.events()[:2]


@pytest.mark.parametrize("victim", ["service", "realtime"])
def test_neither_process_outlives_the_other(plant, cut, victim):
    plant.configure()
    with plant.broker(), plant.device() as device:
        plant.play(cut[: 2 * RATE_HZ])
        child = realtime_pid(device)
        os.kill(device.pid if victim == "service" else child, signal.SIGKILL)
        assert device.wait() != 0
        wait_for(lambda: not is_running(child))
        wait_for(lambda: plant.messages("status")[-1]["status"] == "offline")
    assert plant.levels("GPIO17") == [False, True, False]
    assert plant.levels("GPIO27")[-1]


def test_a_missing_card_is_a_failure_and_not_an_exit(plant):
    plant.configure("alsa:absent")
    with plant.device() as device:
        (event,) = wait_for(plant.events)
        assert (event["status"], event["cause"], device.poll()) == ("failure", "device_lost", None)
    assert plant.levels("GPIO27") == [True]


def test_a_flash_while_running_waits_for_the_alarm_to_clear(plant, scalpel_model, bundle, cut, refusal):
    def variant(name, **changes):
        made = Bundle.create(name, bundle.manifest.model_copy(update=changes), bundle.members)
        (plant.folder / name).write_bytes(made.signed(keys.load_private(scalpel_model.key)).pack())
        return plant.folder / name

    plant.configure()
    with plant.device():
        plant.play(cut[: RATE_HZ * 18 // 10])
        assert "another `edgewarden run`" in refusal("run", "--config", plant.config)
        faster = variant("faster.ewb", front_end=bundle.manifest.front_end | {"rate_hz": 4 * RATE_HZ, "top_hz": 64_000})
        assert "51200 Hz is too low" in refusal("flash", faster, "--config", plant.config)
        assert "running device" in edgewarden(
            "flash", variant("new.ewb", model_version="new"), "--config", plant.config
        )
        plant.play(np.concatenate([cut[RATE_HZ * 18 // 10 :], cut]))
    assert [(event["kind"], event["model"] == "new") for event in plant.events() if event["kind"] != "health"] == [
        ("alarm", False),
        ("clear", False),
        ("update", True),
        ("alarm", True),
        ("clear", True),
    ]


def test_an_untrusted_or_unfitting_bundle_is_not_installed(plant, scalpel_model, refusal):
    plant.configure()
    (stored,) = plant.folder.rglob("active.ewb")
    before = stored.read_bytes()
    other = shutil.copy(scalpel_model.model, plant.folder / "other.ewb")
    edgewarden("keygen", "--out", plant.folder / "other")
    edgewarden("sign", other, "--key", plant.folder / "other.key")
    assert "not signed by any" in refusal("flash", other, "--config", plant.config)
    assert stored.read_bytes() == before
    shutil.copy(other, stored)
    assert "not signed by any" in refusal("run", "--config", plant.config)
    stored.unlink()
    assert "has no model yet" in refusal("run", "--config", plant.config)
    plant.config.write_text(plant.config.read_text().replace("too_slow", "stall"))
    assert "has no fault 'stall'" in refusal("flash", scalpel_model.model, "--config", plant.config)


def test_a_source_that_cannot_serve_stops_the_run_with_one_line(plant):
    plant.configure("file:absent.wav")
    with plant.broker(), plant.device() as device:
        assert device.wait() == 1
        assert device.stderr.read().splitlines()[-1].endswith("absent.wav: no such file")


@pytest.mark.parametrize("trusted", [True, False])
def test_tls_checks_the_brokers_certificate(plant, trusted):
    key, certificate, port = plant.folder / "tls.key", plant.folder / "tls.crt", free_port()
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        "/CN=broker",
        "-addext",
        f"subjectAltName=IP:{HOST}",
    ]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    plant.configure(mqtt=f'url = "mqtts://{HOST}:{port}"\n' + ('ca_file = "tls.crt"' if trusted else ""))
    with plant.broker(f"listener {port} {HOST}\ncertfile {certificate}\nkeyfile {key}\n"), plant.device() as device:
        assert ("Connected" if trusted else "not trusted") in device.stderr.readline()


def test_a_lost_device_is_opened_again():
    class Flaky:
        def __init__(self, start_s):
            self.reads = iter([SoundBlock(np.zeros((8, 1)), 8, start_s), None if start_s else DeviceLostError("gone")])

        def read(self):
            if isinstance(read := next(self.reads), Exception):
                raise read
            return read

        def close(self):
            pass

    arrivals = []
    read_source("alsa:flaky", Flaky, arrivals.append)
    first, lost, second, end = (arrival.content for arrival in arrivals)
    assert (type(lost), end) == (DeviceLostError, None)
    assert second.start_s >= first.end_s + 1


def test_a_full_queue_keeps_room_for_events_and_counts_what_it_loses():
    ours, theirs = Pipe()
    reporter = Reporter(ours)
    for kind, count in (("state", 2 * CAPACITY), ("event", 1000)):
        for _ in range(count):
            reporter.send(Report(kind, "cut", bytes(1000)))
    assert reporter.lost_events["cut"] == 0
    for _ in range(CAPACITY):
        reporter.send(Report("event", "cut", bytes(1000)))
    threading.Thread(target=lambda: (reporter.close(30), ours.close())).start()
    kinds = []
    with suppress(EOFError):
        while True:
            kinds.append(theirs.recv().kind)
    assert 0 < reporter.lost_events["cut"] == 1000 + CAPACITY - kinds.count("event")
