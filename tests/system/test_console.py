"""The console of a real `edgewarden run`. The other applications' views are tested beside their models."""

import csv
import io
import json
import math
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import soundfile

from tests.support.broker_rig import BrokerRig
from tests.support.fake_board import realtime_pid
from tests.support.model_variants import release
from tests.support.page import add_console, browsing, fetch, samples
from tests.support.processes import edgewarden, wait_for
from training.scalpel.simulator import RATE_HZ, record

HOSTILE = '=<img src=x onerror="document.title=`hacked`">\\'
TOKEN = "0123456789abcdef"


@pytest.fixture
def rig(tmp_path, scalpel_model):
    """Two calm seconds, and then a fault that goes on."""
    sound, _ = record(np.random.default_rng(11), [("stable", 2), ("too_fast", 3)])
    sound = np.concatenate([sound[: 2 * RATE_HZ], np.resize(sound[2 * RATE_HZ :], 90 * RATE_HZ)])
    soundfile.write(tmp_path / "cut.wav", sound, RATE_HZ)
    made = BrokerRig(tmp_path, scalpel_model)
    made.configure(monitors='{name="cut", source="file:cut.wav", horn_pin="GPIO18", keep_sound=true}')
    return made


def is_up(address):
    with suppress(ConnectionError):
        return fetch(address, "/")


def test_an_alarm_with_a_hostile_label_is_shown_acknowledged_heard_marked_and_exported(rig, bundle):
    labels = [HOSTILE if label == "too_fast" else label for label in bundle.manifest.labels]
    model = release(bundle, rig.scalpel_model.key, rig.folder / "m.ewb", HOSTILE, labels=labels, familiar={})
    edgewarden("flash", model, "--config", rig.config)
    address = add_console(rig)
    with browsing(address) as page, rig.device():
        page.open()
        page.shows(".tile .word", "ALARM")
        page.shows(".tile .finding", HOSTILE)
        page.shows("#facts", HOSTILE)
        page.shows("#facts", " ms, at most ")
        for canvas, colour in {0: 0x6B1A20, 1: 0x6B1A20, 3: 0x62C4FF, 4: 0x62C4FF}.items():  # alarm stretches, traces
            page.paints(canvas, colour)
        assert rig.levels("GPIO18")[-1]
        page.click("Acknowledge")
        page.shows(".tile .note", "Acknowledged")
        wait_for(lambda: not rig.levels("GPIO18")[-1])
        page.shows("#events li", "Acknowledged by the console")
        page.click("Wrong")
        page.shows("#events [aria-pressed=true]", "Wrong")
        page.click("Evidence")
        wait_for(
            lambda: page.run(
                "const [img, audio] = ['img', 'audio'].map(tag => document.querySelector(tag));"
                "return audio?.duration > 3 && img.naturalWidth"
            )
        )
        page.shows("#evidence-title", HOSTILE)
        assert page.run("return [document.title, document.images.length]") == ["ALARM · cart", 1]
        loaded = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
        assert all(name.startswith(address) for name in loaded)
        rows = list(csv.DictReader(io.StringIO(fetch(address, "/events.csv")[1].decode("utf-8-sig"))))
        assert [(row["label"], row["verdict"]) for row in rows if row["kind"] == "alarm"] == [(f"'{HOSTILE}", "wrong")]
        assert (
            samples(address)["edgewarden_model_info", "cut", HOSTILE]
            == samples(address)["edgewarden_alarms_total", "cut"]
            == 1
        )


def test_a_page_never_shows_normal_for_a_device_that_is_frozen_or_gone(rig, cut):
    soundfile.write(rig.folder / "cut.wav", np.resize(cut[: RATE_HZ * 3 // 2], 120 * RATE_HZ), RATE_HZ)
    address = add_console(rig)
    with browsing(address) as page, rig.device() as device:
        page.open()
        for pid, selector, text in (
            (realtime_pid(device), ".word", "NOT MONITORED"),
            (device.pid, "#lost", "NO CONNECTION"),
        ):
            page.shows(".tile .word", "NORMAL")
            os.kill(pid, signal.SIGSTOP)
            try:
                page.shows(selector, text)
                assert "normal" not in page.texts("body")[0].partition("Events")[0].lower()
                if pid != device.pid:
                    assert math.isnan(samples(address)["edgewarden_alarm_active", "cut"])
            finally:
                os.kill(pid, signal.SIGCONT)
        page.shows(".tile .word", "NORMAL")
        device.kill()
        page.shows("#lost", "NO CONNECTION")


def test_foreign_names_origins_and_requests_are_refused(rig):
    address = add_console(rig, 'hosts = ["Cart.Plant.example"]')
    ack = json.dumps({"command": "ack"})
    with rig.device():
        wait_for(lambda: is_up(address) and rig.levels("GPIO18")[-1])
        for path in ("/", "/api/live", "/metrics", "/events.csv", "/main.js"):
            for foreign in (
                {"Host": "evil.example"},
                {"Host": "192.0.2.1"},
                {"Origin": "http://evil.example"},
                {"Origin": "null"},
            ):
                assert fetch(address, path, **foreign)[0] == 403
            assert fetch(address, path, Host="cart.plant.example:80")[0] == 200
        as_json = {"Content_Type": "application/json"}
        assert fetch(address, "/api/command", ack, Origin="http://127.0.0.1:1", **as_json)[0] == 403
        assert fetch(address, "/api/command", ack, Content_Type="text/plain")[0] == 400
        for body in ("[", '{"command": "standby"}', '{"command": "ack", "monitor": "x"}', '{"command": "mark"}'):
            assert fetch(address, "/api/command", body, **as_json)[0] == 400
        assert fetch(address, "/api/command", " " * 3000 + ack, **as_json)[0] == 413
        for path in ("/evidence/../outbox.sqlite", f"/evidence/{'0' * 32}.wav", "/../server.py", "/%2e%2e/guard.js"):
            assert fetch(address, path)[0] == 404
        assert rig.levels("GPIO18")[-1]
        assert json.loads(fetch(address, "/api/command", ack, Origin=address, **as_json)[1])["monitors"] == ["cut"]


def test_a_token_guards_everything_and_a_browser_keeps_it(rig, refusal):
    address = add_console(rig, 'token_file = "token"')
    token = rig.folder / "token"
    token.write_text("short")
    recording = (rig.folder / "cut.wav").read_bytes()
    soundfile.write(rig.folder / "cut.wav", np.zeros(2 * RATE_HZ), RATE_HZ)  # it monitors all the same, to the end
    assert (
        "at least 16"
        in subprocess.run(
            [sys.executable, "-m", "edgewarden", "run", "--config", rig.config],
            env=rig.board.environment,
            capture_output=True,
            text=True,
        ).stderr
    )
    (rig.folder / "cut.wav").write_bytes(recording)
    token.write_text(f"{TOKEN}\r\n")
    with browsing(address) as page, rig.device():
        wait_for(lambda: is_up(address))
        for path in ("/", "/api/live", "/metrics", f"/metrics?token={TOKEN}", "/events.csv", "/?token=%C3%A9"):
            assert fetch(address, path, Authorization=f"Bearer {TOKEN[:-1]}")[0] == 401
        assert ("edgewarden_health", "cut", "ok") in samples(address, Authorization=f"Bearer {TOKEN}")
        page.open()
        page.browser.find_element("name", "token").send_keys(f"{TOKEN}\n")
        page.shows(".tile .word", "ALARM")
        assert page.browser.current_url == f"{address}/"
    rig.config.write_text(rig.config.read_text().replace('token_file = "token"', 'address = "0.0.0.0"'))
    assert "needs a token_file" in refusal("run", "--config", rig.config)


def test_a_port_that_is_taken_stops_no_alarm(rig):
    address = add_console(rig)
    with socket.create_server(("127.0.0.1", int(address.rpartition(":")[2]))) as squatter, rig.device():
        wait_for(lambda: rig.levels("GPIO18")[-1])
        squatter.close()
        wait_for(lambda: is_up(address))
