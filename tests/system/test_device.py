"""The real `edgewarden run`, on real libasound and beside a real Mosquitto."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soundfile

from edgewarden.demo.broker import HOST, free_port
from firmware import keys
from firmware.bundle import Bundle
from tests.support.broker_rig import BrokerRig
from tests.support.events import besides_health, warning_causes, with_failures
from tests.support.fake_board import realtime_pid
from tests.support.processes import edgewarden, is_running, wait_for
from training.scalpel.simulator import RATE_HZ


@pytest.fixture
def rig(tmp_path, scalpel_model):
    return BrokerRig(tmp_path, scalpel_model)


def test_sound_through_libasound_sets_the_pin_and_reaches_mosquitto(rig, cut):
    rig.configure()
    with rig.broker(), rig.device() as device:
        rig.play(cut)
        assert rig.levels("GPIO17") == rig.levels("GPIO6") == [False, True, False]
        assert rig.levels("GPIO5") == [False]
        # The card now delivers nothing.
        wait_for(lambda: rig.messages("status")[-1]["health"] == "failure")
        assert (rig.levels("GPIO27")[:2], rig.levels("GPIO27")[-1]) == ([True, False], True)
        assert rig.levels("GPIO22").count(True) >= 3
        device.terminate()
        assert device.wait() == 0
        wait_for(lambda: rig.messages("status")[-1]["status"] == "offline")
    events = rig.messages("cut/event", qos="1")
    assert events == rig.events()
    assert [(event["kind"], event.get("label") or event["cause"]) for event in with_failures(events)] == [
        ("alarm", "too_fast"),
        ("clear", "too_fast"),
        ("health", "no_samples"),
    ]
    states = rig.messages("cut/state")
    assert {state["alarm"] for state in states if state["health"] in ("ok", "out_of_spec")} >= {"normal", "active"}
    assert "unknown" in {state["alarm"] for state in states if state["health"] == "failure"}
    assert warning_causes(events + states) <= {"missed_deadlines"}
    assert rig.messages("cut/state")[-1]["cause"] == "stopped"
    assert all(state["expires"] > state["time"] for state in rig.messages("cut/state"))
    assert rig.messages("cut/metrics")[0]["step_ms"]["p50"] > 0


def test_a_file_gives_replays_decisions_on_each_channel_and_ends_the_run(rig, scalpel_model, cut):
    calm = np.resize(cut[: RATE_HZ * 3 // 2], len(cut))
    soundfile.write(rig.folder / "two.wav", np.stack([calm, cut], axis=1), RATE_HZ)
    rig.configure(
        monitors='{name="cut", source="file:two.wav", channel=1}, {name="calm", source="file:two.wav", channel=0}'
    )
    edgewarden("flash", scalpel_model.model, "--config", rig.config, "--monitor", "calm")
    with rig.broker(), rig.device() as device:
        assert device.wait() == 0
        (metrics,) = wait_for(lambda: rig.messages("cut/metrics"))
    printed = edgewarden(
        "replay", scalpel_model.model, rig.folder / "two.wav", "--config", rig.config, "--monitor", "cut", "--json"
    )
    replayed = [json.loads(line) for line in printed.splitlines()]
    # A loop that falls behind skips decisions, and says so.
    same = ("kind", "label", "device", "monitor", *(() if metrics["catch_ups"] else ("at_s", "confidence")))
    assert len(replayed) == 2
    assert metrics["steps"] >= metrics["decisions"] > 0
    assert [[event[key] for key in same] for event in with_failures(rig.events())] == [
        [event[key] for key in same] for event in replayed
    ]
    assert warning_causes(rig.events()) <= {"missed_deadlines"}


def test_pins_work_while_the_service_and_the_broker_are_frozen_and_events_follow(rig, cut):
    rig.configure()
    with rig.broker() as broker, rig.device() as device:
        wait_for(lambda: rig.messages("status"))
        for process in (device, broker):
            process.send_signal(signal.SIGSTOP)
        try:
            rig.play(cut)
            assert rig.levels("GPIO17") == [False, True, False]
        finally:
            for process in (device, broker):
                process.send_signal(signal.SIGCONT)
        wait_for(lambda: "clear" in [event["kind"] for event in rig.messages("cut/event")])


def test_events_wait_for_a_broker_that_starts_late(rig, cut):
    rig.configure()
    with rig.device() as device:
        rig.play(cut)
        assert rig.levels("GPIO17") == [False, True, False]
        device.send_signal(signal.SIGSTOP)  # until the subscriber is there
        with rig.broker():
            device.send_signal(signal.SIGCONT)
            wait_for(lambda: len(besides_health(rig.messages("cut/event"))) == 2)
    published = rig.messages("cut/event")
    assert published == rig.events()[: len(published)]


@pytest.mark.parametrize("victim", ["service", "realtime"])
def test_neither_process_outlives_the_other(rig, cut, victim):
    rig.configure()
    with rig.broker(), rig.device() as device:
        rig.play(cut[: 2 * RATE_HZ])
        child = realtime_pid(device)
        os.kill(device.pid if victim == "service" else child, signal.SIGKILL)
        assert device.wait() != 0
        wait_for(lambda: not is_running(child))
        wait_for(lambda: rig.messages("status")[-1]["status"] == "offline")
    assert rig.levels("GPIO17") == [False, True, False]
    assert rig.levels("GPIO27")[-1]


def test_a_missing_card_is_a_failure_and_not_an_exit(rig):
    rig.configure("alsa:absent")
    with rig.device() as device:
        (event,) = wait_for(rig.events)
        assert (event["status"], event["cause"], device.poll()) == ("failure", "device_lost", None)
    assert rig.levels("GPIO27") == [True]


def test_a_flash_while_running_waits_for_the_alarm_to_clear(rig, scalpel_model, bundle, cut, refusal):
    def variant(name, **changes):
        made = Bundle.create(name, bundle.manifest.model_copy(update=changes), bundle.members)
        (rig.folder / name).write_bytes(made.signed(keys.load_private(scalpel_model.key)).pack())
        return rig.folder / name

    rig.configure()
    with rig.device():
        rig.play(cut[: RATE_HZ * 18 // 10])
        assert "another `edgewarden run`" in refusal("run", "--config", rig.config)
        faster = variant("faster.ewb", front_end=bundle.manifest.front_end | {"rate_hz": 4 * RATE_HZ, "top_hz": 64_000})
        assert "51200 Hz is too low" in refusal("flash", faster, "--config", rig.config)
        assert "running device" in edgewarden("flash", variant("new.ewb", model_version="new"), "--config", rig.config)
        rig.play(np.concatenate([cut[RATE_HZ * 18 // 10 :], cut]))
    assert [(event["kind"], event["model"] == "new") for event in besides_health(rig.events())] == [
        ("alarm", False),
        ("clear", False),
        ("update", True),
        ("alarm", True),
        ("clear", True),
    ]


def test_an_untrusted_or_unfitting_bundle_is_not_installed(rig, scalpel_model, refusal):
    rig.configure()
    (stored,) = rig.folder.rglob("active.ewb")
    before = stored.read_bytes()
    other = shutil.copy(scalpel_model.model, rig.folder / "other.ewb")
    edgewarden("keygen", "--out", rig.folder / "other")
    edgewarden("sign", other, "--key", rig.folder / "other.key")
    assert "not signed by any" in refusal("flash", other, "--config", rig.config)
    assert stored.read_bytes() == before
    shutil.copy(other, stored)
    assert "not signed by any" in refusal("run", "--config", rig.config)
    stored.unlink()
    assert "has no model yet" in refusal("run", "--config", rig.config)
    rig.config.write_text(rig.config.read_text().replace("too_slow", "stall"))
    assert "has no fault 'stall'" in refusal("flash", scalpel_model.model, "--config", rig.config)


def test_a_source_that_cannot_serve_stops_the_run_with_one_line(rig):
    rig.configure("file:absent.wav")
    with rig.broker(), rig.device() as device:
        assert device.wait() == 1
        assert device.stderr.read().splitlines()[-1].endswith("absent.wav: no such file")


@pytest.mark.parametrize("trusted", [True, False])
def test_tls_checks_the_brokers_certificate(rig, trusted):
    key = rig.folder / "tls.key"
    certificate = rig.folder / "tls.crt"
    port = free_port()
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
    rig.configure(mqtt=f'url = "mqtts://{HOST}:{port}"\n' + ('ca_file = "tls.crt"' if trusted else ""))
    with rig.broker(f"listener {port} {HOST}\ncertfile {certificate}\nkeyfile {key}\n"), rig.device() as device:
        assert ("Connected" if trusted else "not trusted") in device.stderr.readline()
