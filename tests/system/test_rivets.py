"""The rivet inspector through every stage, on a small simulated set."""

import csv
import json
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from edge_app.apps.rivets.gates import MAX_READINGS
from edge_app.core.inference import Int8Model
from edge_app.core.monitor import Monitor
from edgewarden.demo.broker import HOST
from firmware.bundle import MODEL, read_bundle
from hw.scan_block import Reading, ScanBlock
from tests.support.broker_rig import BrokerRig
from tests.support.fake_probe import Controller, Instrument, as_lines
from tests.support.page import COLOURS, add_console, browsing
from tests.support.processes import background, edgewarden, wait_for
from tests.support.rivet_rows import USUAL, row_of
from tests.support.trained_models import BRIEF, CRACK
from tests.support.two_devices import trains_on_two_devices
from training.rivets import simulator
from training.rivets.physics import NORMAL, scan_row
from training.rivets.scans import labelled_rows

SOUND = [NORMAL] * 5
CRACKED = [NORMAL, NORMAL, NORMAL, CRACK, NORMAL]


@pytest.fixture
def monitor(rivet_model):
    return Monitor(read_bundle(rivet_model.model))


def events_of(monitor, blocks, **options):
    return [event for step in monitor.feed(blocks, **options) for event in step.events]


def row_blocks(curves):
    readings = [Reading(volts, np.nan) for volts in curves]
    return [ScanBlock(0, mark="start_row"), ScanBlock(0.1, readings), ScanBlock(0.1, mark="end_row")]


def test_the_report_and_the_int8_figures(rivet_model):
    report = (rivet_model.run / "report.html").read_text()
    assert all(text in report for text in ("simulated data", "Reconstruction", "Confusion matrix"))
    figures = json.loads(edgewarden("evaluate", rivet_model.model, rivet_model.data, "--json"))
    assert (figures["data"], figures["items"], figures["accuracy"], figures["missed"]) == ("simulated", 45, 1, 0)
    assert "0 of " in edgewarden("evaluate", rivet_model.model, rivet_model.data)
    assert Int8Model(read_bundle(rivet_model.model).members[MODEL], "").float_tensors() == []
    assert json.loads(edgewarden("bench", rivet_model.model, "--steps", 5, "--json"))["step_ms"]["p50"] > 0


def test_an_unreadable_row_counts_against_the_accuracy(rivet_model, tmp_path):
    data = shutil.copytree(rivet_model.data / "test", tmp_path / "test")
    lines = (data / "test001.csv").read_text().splitlines(keepends=True)
    (data / "test001.csv").write_text("".join(lines[:100] + lines[110:]))
    figures = json.loads(edgewarden("evaluate", rivet_model.model, data, "--json"))
    assert (figures["scan_again"], figures["accuracy"]) == (5, round(40 / 45, 5))


def test_init_keeps_the_rbms(rivet_model, tmp_path):
    edgewarden(
        "train", "rivets", rivet_model.data, "--out", tmp_path, "--init", rivet_model.run, *BRIEF, "--set", "epochs=1"
    )
    figures = json.loads((tmp_path / "run.json").read_text())["figures"]
    assert (figures["reconstruction_error"], figures["validation"]["accuracy"]) == ({}, 1)


def test_replay_asks_for_the_lifted_row_again_and_saves_the_plate(rivet_model, tmp_path):
    stream = simulator.write_stream(tmp_path, np.random.default_rng(1), None)
    printed = edgewarden("replay", rivet_model.model, stream, "--json", "--plates", tmp_path / "plates")
    events = [json.loads(line) for line in printed.splitlines()]
    assert next((event["row"], event["cause"]) for event in events if event["kind"] == "alarm") == (2, "lifted")
    assert [event["row"] for event in events if event["kind"] == "result"][:5] == [1] * 5
    assert len(list((tmp_path / "plates").glob("*.svg"))) == 2


def test_a_loop_that_is_behind_skips_no_rivet(monitor):
    events = events_of(monitor, row_blocks(row_of(CRACKED)) + row_blocks(row_of(SOUND)), newest_only=True)
    assert [event.label for event in events if event.kind == "result"] == CRACKED + SOUND


@pytest.mark.parametrize("seed", range(12))
def test_a_crack_never_passes_when_readings_are_lost_unannounced_or_the_probe_hops(monitor, seed):
    rng = np.random.default_rng(seed)
    curves = row_of([CRACK] * 5, seed, hop_mm=0.1 * seed * (seed % 2))
    first = int(curves[:120, 0].argmax()) - rng.integers(0, 15)
    lost = range(first, first + rng.integers(3, 25) * (1 - seed % 2))
    labels = [event.label for event in events_of(monitor, row_blocks(np.delete(curves, lost, axis=0)))]
    assert labels
    assert NORMAL not in labels


def test_a_silent_instrument_is_a_failure_until_it_speaks_and_a_resting_one_is_not(monitor):
    def quiet(start_s):
        return [ScanBlock(start_s + 0.2 * count) for count in range(1, 11)]

    assert events_of(monitor, quiet(0)) == []
    assert (monitor.state()["label"], monitor.health.status) == ("waiting", "ok")
    events = events_of(monitor, [ScanBlock(2, mark="start_row"), *quiet(2), ScanBlock(4, mark="end_row"), *quiet(4)])
    assert [(event.kind, event.cause) for event in events] == [("health", "no_samples"), ("alarm", "no_data")]
    assert monitor.health.status == "failure"
    events_of(monitor, [ScanBlock(6, [Reading(row_of()[0], 0)]), *quiet(6)])
    assert monitor.health.status == "ok"


def test_a_row_that_nothing_ends_stops_the_instrument(monitor):
    events = events_of(monitor, row_blocks(np.ones((MAX_READINGS + 1, 14), np.float32))[:2])
    assert ([event.cause for event in events], monitor.outputs.own_pins) == (["unended"], ())


def test_keys_of_other_applications_are_refused(rivet_model, tmp_path, refusal):
    rig = BrokerRig(tmp_path, rivet_model)
    rig.configure(monitors='{name="cut", source="serial:none"}')
    rig.config.write_text(rig.config.read_text().replace('"cut"', '"cut", suppress_limit_s=60'))
    assert "`suppress_limit_s` has no use" in refusal("flash", rivet_model.model, "--config", rig.config)


def test_a_plate_through_a_serial_port_by_pin_and_by_command(rivet_model, tmp_path):
    rig = BrokerRig(tmp_path, rivet_model)
    instrument = Instrument()
    pins = 'alarm_pin="GPIO17", instrument_pin="GPIO25", row_pin="GPIO24"'
    rig.configure(monitors=f'{{name="cut", source="serial:{instrument.path}", unit="mV", {pins}}}')
    pulses = 1000 * scan_row(np.random.default_rng(1), CRACKED, USUAL, step_mm=0.8)
    with rig.broker(), closing(Controller(HOST, rig.port, "cart")) as controller, rig.device() as device:
        controller.wait_until_ready()
        assert controller.ask("end_row")["error"] == "no row has been started"
        instrument.send(b"".join(as_lines(1000 * row_of([CRACK] * 5))))  # between rows
        assert controller.ask("start_row", plate=41)["ok"]
        instrument.send(b"".join(as_lines(1000 * row_of(SOUND))))
        assert controller.ask("end_row")["ok"]
        assert (rig.levels("GPIO25"), rig.levels("GPIO17")) == ([False, True, False], [False])
        (tmp_path / "GPIO24").touch()
        wait_for(lambda: rig.levels("GPIO25")[-1])
        instrument.send(b"".join(as_lines(pulses, counted=False)))
        (tmp_path / "GPIO24").unlink()
        wait_for(lambda: rig.levels("GPIO17")[-1])
        assert not rig.levels("GPIO25")[-1]
        instrument.close()
        wait_for(lambda: any(event.get("cause") == "device_lost" for event in controller.events))
        device.terminate()
        assert device.wait() == 0
    results = [event for event in rig.events() if event["kind"] == "result"]
    assert [(event["plate"], event["label"]) for event in results] == [("41", label) for label in SOUND + CRACKED]
    assert [results[8][key] for key in ("row", "position", "type", "grade")] == [2, 4, "foot_cross", "severe"]
    (table,) = tmp_path.rglob("plates/cut/*-41-*.csv")
    verdicts = [row["verdict"] for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())]
    assert verdicts == [*["pass"] * 8, "defective", "pass", *["scan_again"] * 5]


def test_rows_are_recorded_shown_in_the_console_and_collected(rivet_model, tmp_path):
    rig = BrokerRig(tmp_path, rivet_model)
    instrument = Instrument()
    rig.configure(monitors=f'{{name="cut", source="serial:{instrument.path}", unit="mV"}}')
    record = (
        sys.executable,
        "-m",
        "edgewarden",
        "record",
        "--label",
        "new",
        "--config",
        rig.config,
        "--out",
        tmp_path / "set",
    )
    pulses = 1000 * scan_row(np.random.default_rng(1), CRACKED, USUAL, step_mm=0.8)
    with background(*record, stderr=subprocess.PIPE, text=True) as recording:  # by the instrument's pauses
        recording.stderr.readline()
        instrument.send(b"".join(as_lines(pulses, counted=False)))
        wait_for(lambda: (tmp_path / "set/labels.csv").exists())
    with (
        browsing(add_console(rig)) as page,
        rig.broker(),
        closing(Controller(HOST, rig.port, "cart")) as controller,
        rig.device(),
    ):
        controller.wait_until_ready()
        page.open()
        with background(*record, stderr=subprocess.PIPE, text=True) as recording:  # by the running device's rows
            recording.stderr.readline()
            controller.ask("start_row", plate="<b>7</b>")
            instrument.send(b"".join(as_lines(1000 * row_of(CRACKED))))
            page.shows(".plate .scanning", "…")
            controller.ask("end_row")
            wait_for(lambda: len(list(tmp_path.glob("set/new/*.csv"))) == 2)
            recording.terminate()
            assert recording.wait() == 0
        page.shows(".plate td:nth-of-type(4)", "foot cross severe")
        page.shows("figcaption", "Plate <b>7</b>")
        wait_for(lambda: len(page.run(COLOURS, 0)) >= 14)
        page.click("Evidence")
        page.shows("dialog a", "CSV")
        assert controller.ask("mark", verdict="right", label="axial_severe")["evidence"]
    edgewarden("collect", "rivets", "--config", rig.config, "--out", tmp_path / "marked")
    (marked,) = labelled_rows(tmp_path / "marked")
    assert marked.labels == [*[NORMAL] * 3, "axial_severe", NORMAL]
    raw, gated = labelled_rows(tmp_path / "set")
    assert raw.labels == gated.labels == ["new"] * 5
    for row, sent in ((raw, pulses / 1000), (gated, row_of(CRACKED))):
        np.testing.assert_allclose([reading.volts for reading in row.scan.readings], sent, atol=1e-6)


def test_it_trains_on_two_devices(rivet_model, tmp_path):
    trains_on_two_devices(rivet_model, "rivets", tmp_path / "run")
