"""Learning, "This is normal" and the dial, in a real browser on a real `edgewarden run`."""

import json
import os
import signal

import pytest

from edge_app.core.baseline.record import parse_baseline
from edge_app.service.storage.stored_baselines import FOLDER
from tests.support.fake_board import FakeBoard, realtime_pid
from tests.support.file_rig import FileRig
from tests.support.page import add_console, browsing, fetch, samples
from tests.support.processes import wait_for
from tests.support.simulated_blade import LISTENING_PERIOD, SimulatedBlade

LOCATION = "Mill <b>3</b>"


class NewDevice:
    """A device that has never had a model, with a blade before its microphone."""

    def __init__(self, folder):
        self.board = FakeBoard(folder, has_priority=True)
        self.blade = SimulatedBlade(stable_s=20, period_samples=LISTENING_PERIOD)
        self.config = folder / "device.toml"
        self.config.write_text(
            'device = "desk"\nstate_dir = "state"\ntrusted_keys = []\n'
            f'monitor = [{{name="fan", source="alsa:mic", unusual_pin="GPIO12", location="{LOCATION}"}}]\n'
            '[gpio]\ndriver = "rpi"\n'
        )

    def is_pin_high(self):
        return self.board.levels("GPIO12")[-1][1]


@pytest.fixture
def new(tmp_path):
    made = NewDevice(tmp_path)
    with made.blade.playing(made.board):
        yield made


def learn(page, minutes):
    page.type("[name=minutes]", minutes)
    page.click("Learn")


def downloaded(page, address):
    path = page.run("return document.getElementById('download').getAttribute('href')")
    return parse_baseline(fetch(address, f"/{path}")[1], path)


def test_a_new_device_shows_its_level_and_says_why_nothing_was_learnt(new):
    address = add_console(new)
    with browsing(address) as page, new.board.device(new.config):
        page.open()
        page.shows(".tile .word", "NOT YET MONITORING")
        page.shows(".tile .name", LOCATION)
        for gain, word in ((1, "Good"), (0.002, "Too quiet"), (30, "Clipping")):
            new.blade.gain = gain
            page.shows("#level strong", word)
        learn(page, 0.1)
        page.shows("#outcome", "was clipped; lower the gain")
        page.open()
        page.shows("#outcome", "was clipped; lower the gain")
        learn(page, 5)
        page.shows("#learning", "4:5")
        page.click("Cancel")
        page.shows("#outcome", "cancelled")
        assert page.texts("#download") == []
        assert fetch(address, "/baseline?monitor=fan")[0] == fetch(address, "/baseline")[0] == 404
        metrics = samples(address)
        assert metrics["edgewarden_baseline", "fan", "none"] == 1
        assert metrics["edgewarden_sensitivity", "fan"] == 5
        unknown = {"model_info", "distance", "distance_limit", "fault_score", "confirm_seconds"}
        assert not {name.removeprefix("edgewarden_") for name, *_ in metrics} & unknown


def test_it_learns_alarms_takes_the_sound_as_normal_and_undoes_that(new):
    address = add_console(new)
    with browsing(address) as page, new.board.device(new.config) as device:
        page.open()
        learn(page, 0.15)
        page.shows(".tile .finding", "Learning, 0:0")
        page.shows("#outcome", "Learnt a baseline")
        page.shows(".tile .word", "NORMAL")
        page.shows("#distance", "within the limit of 1.00")
        first = downloaded(page, address)

        new.blade.state = "pump"
        page.shows(".tile[data-tone=low] .word", "UNUSUAL")
        assert new.is_pin_high()
        page.shows("#distance", "beyond the limit")
        page.shows("#departure li", "▲ +")
        page.shows("#events [data-kind=alarm]", f"{LOCATION} · priority low")
        wait_for(lambda: page.run("return document.querySelector('#departure img')?.naturalWidth"))
        page.click("Evidence")
        page.shows("dialog a", "baseline")
        assert page.run("return document.querySelectorAll('dialog img').length") == 2
        path = page.run("return document.querySelector('dialog a').getAttribute('href')")
        assert parse_baseline(fetch(address, f"/{path}")[1], path) == first
        page.click("Close", within="dialog")
        page.click("Acknowledge")
        stored = new.config.parent / "state" / FOLDER / "fan" / "current.baseline"
        stored.unlink()
        stored.mkdir()  # so that it cannot be written
        page.click("This is normal")
        page.shows("#departure .refusal", "Not done: the baseline cannot be stored")
        stored.rmdir()
        page.click("This is normal")
        page.shows(".tile .word", "NORMAL")
        assert not new.is_pin_high()
        page.shows("#departure", "Added to the baseline")
        alarm = json.loads(fetch(address, "/api/events")[1])["departures"]["fan"]
        assert [(each.id, each.by) for each in downloaded(page, address).additions] == [(alarm["id"], "the console")]

        new.blade.state = "stable"
        page.open()
        page.click("Undo", within="li[@data-kind='alarm']")
        page.shows("#events [data-kind=baseline]", "out of the baseline")
        assert downloaded(page, address).version == first.version
        page.click("This is normal", within="li[@data-kind='alarm']")
        page.shows("#events .added", "Added to the baseline")

        page.press("#baseline summary")
        page.press("[value=replace]")
        learn(page, 5)
        page.click("Keep it")
        assert page.texts("#learning") == []
        learn(page, 0.1)
        page.click("Replace")
        wait_for(lambda: not downloaded(page, address).additions)

        wait_for(lambda: ("edgewarden_distance", "fan") in samples(address))
        assert samples(address)["edgewarden_distance_limit", "fan"] == 1
        os.kill(realtime_pid(device), signal.SIGSTOP)
        try:
            page.shows(".tile .word", "NOT MONITORED")
            stale = {"distance", "heard_db", "level_dbfs", "baseline", "sensitivity"}
            assert not {name.removeprefix("edgewarden_") for name, *_ in samples(address)} & stale
        finally:
            os.kill(realtime_pid(device), signal.SIGCONT)


def test_a_provisional_baseline_is_confirmed_beside_a_model(tmp_path):
    rig = FileRig(tmp_path)
    rig.patch("from edge_app.realtime import learner\nlearner.DEFAULT_S = 3")
    address = add_console(rig)
    with browsing(address) as page, rig.device():
        page.open()
        page.shows(".tile .note", "Baseline to confirm")
        page.shows("#baseline summary", "provisional")
        page.click("Confirm")
        page.shows("#baseline summary", "confirmed")
        page.shows("#distance", "the limit of 1.00")
        assert rig.wait(kind="baseline", cause="confirmed")["by"] == "the console"
        assert downloaded(page, address).is_confirmed
        wait_for(lambda: ("edgewarden_heard_db", "cut") in samples(address))


def test_the_dial_previews_a_setting_before_it_is_applied_and_is_reset(tmp_path):
    rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav", sensitivity=4}')
    address = add_console(rig)
    with browsing(address) as page, rig.device():
        page.open()
        page.shows(".tile[data-tone=alarm] .note", "Priority high")
        wait_for(lambda: samples(address).get(("edgewarden_fault_score", "cut"), 0) > 0.5)
        page.press("#dial summary")
        page.shows("#preview", "Sensitivity 4 would have given 1 alarm")
        page.press("[name=sensitivity][value='7']")
        page.type("[name=confirmation]", 5001)
        page.shows("#preview", "from 0 to 5000 ms")
        assert page.run("return document.getElementById('apply').disabled")
        page.type("[name=confirmation]", 500)
        page.shows("#preview", "Sensitivity 7 would have given 1 alarm in the last day's scores, which cover less than")
        assert not rig.events(kind="tune", by="the console")
        page.click("Apply")
        page.shows("#dial summary", "Sensitivity: 7 · confirmation 500 ms")
        page.shows("#events [data-kind=tune]", "Tuned by the console: sensitivity from 4 to 7")
        assert samples(address)["edgewarden_confirm_seconds", "cut"] == 0.5
        page.type("[name=confirmation]", "")
        page.click("Apply")
        rig.wait(kind="tune", sensitivity=7, confirm_ms=None)
        page.click("Reset")
        page.shows("#dial summary", "Sensitivity: 4")
