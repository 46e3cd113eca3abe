"""Stored state that is flipped, cut or emptied: the device sets it aside, says so, and goes on."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from edge_app.config.device import load_config
from edge_app.service.storage.outbox import Outbox
from firmware.bundle import read_bundle
from tests.support.damaged_state import count_outcomes
from tests.support.file_rig import FileRig
from tests.support.model_variants import release
from tests.support.paths import RELEASED
from tests.support.processes import edgewarden, wait_for
from tests.support.stored_state import LATCHED, rotate, store_alarm


def test_a_seeded_sample_of_damaged_state_folders():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        by_origin = fresh_process.submit(count_outcomes, cases=10, seed=1).result()
    outcomes = [outcome for counts in by_origin.values() for outcome in counts]
    assert "reported" in outcomes
    assert not any(outcome.isupper() for outcome in outcomes)


@pytest.mark.parametrize("harm", [lambda _: b"", lambda content: content.replace(b"too_fast", b"too_fasu")])
def test_a_damaged_outbox_is_reported_even_without_a_broker(tmp_path, harm):
    rig = FileRig(tmp_path, '{name="cut", source="file:calm.wav", alarm_pin="GPIO17", latch=true}')
    store_alarm(path := rig.state / "outbox.sqlite")
    path.write_bytes(damaged := harm(path.read_bytes()))
    with rig.device():
        assert rig.wait(kind="loss", cause="damaged")["lost"] == {"outboxes": 1}
        wait_for(rig.is_healthy)
    assert ((rig.state / "outbox.damaged").read_bytes(), rig.levels("GPIO17")) == (damaged, [False])


@pytest.mark.parametrize(("old", "new"), [(b'["too_slow"]', b'["too_slov"]'), (b'"standing"', b'"standinf"')])
def test_a_flipped_bit_in_the_first_releases_alarm_state_is_set_aside(tmp_path, old, new):
    rig = FileRig(tmp_path)
    (rig.state / "outbox.sqlite").write_bytes((RELEASED / "device/state/outbox.sqlite").read_bytes().replace(old, new))
    with rig.device():
        assert rig.wait(kind="loss", cause="damaged")["lost"]["alarm_states"] >= 1
        wait_for(rig.is_healthy)
    assert rig.levels("GPIO17") == [False]


def test_the_alarm_of_a_renamed_monitor_is_ended_once(tmp_path):
    rig = FileRig(tmp_path, '{name="blade", source="file:calm.wav", latch=true}')
    store_alarm(rig.state / "outbox.sqlite", LATCHED.model_copy(update={"unacknowledged_ids": ["a" * 32]}))
    with rig.device():
        clear = rig.wait(monitor="cut", kind="clear", cause="removed")
        rig.wait(monitor="cut", kind="reset")
    assert (clear["label"], clear["alarm_id"]) == ("too_fast", "a" * 32)
    assert "alarm/cut" not in Outbox(rig.state / "outbox.sqlite", 100).notes


def test_a_damaged_rotation_refuses_flashes_until_it_is_mended_while_the_model_goes_on(tmp_path, refusal):
    rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav"}')
    path = rotate(tmp_path, rig.state)
    config = load_config(rig.config)
    for version in "23":  # no bundle of the old key is left
        new = release(rig.bundle, tmp_path / "next.key", tmp_path / "new.ewb", version)
        config.slots(config.monitor[0]).install(read_bundle(new))
        config.slots(config.monitor[0]).confirm()
    path.write_bytes(b"")
    with rig.device():
        rig.wait(status="maintenance", cause="damaged_keys")
        rig.wait(kind="alarm", model="3")
        for model in (rig.variant("4"), new):
            assert "replace the old key" in refusal("flash", model, "--config", rig.config)
    rig.edit("bench.pub", "next.pub")
    assert "not signed by any" in refusal("flash", rig.variant("4"), "--config", rig.config)
    assert "Flashed" in edgewarden("flash", new, "--config", rig.config)
