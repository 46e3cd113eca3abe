"""Stored state that is flipped, cut or emptied: the device sets it aside, says so, and goes on."""

import json
import multiprocessing
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from edge_app.config.device import DeviceConfig, load_config
from edge_app.core.alarm_memory import Memory
from edge_app.service.storage.archive import Archive
from edge_app.service.storage.history import History
from edge_app.service.storage.outbox import ALARM, Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from firmware import keys
from firmware.bundle import read_bundle
from firmware.keyring import Keyring
from firmware.signed import SignedCommand
from tests.support.damaged_state import WAYS, count_outcomes, damage
from tests.support.file_rig import FileRig
from tests.support.model_variants import release
from tests.support.paths import RELEASED
from tests.support.processes import edgewarden, wait_for

LATCHED = Memory(unacknowledged=["too_fast"])


def store_alarm(path, memory=LATCHED):
    with closing(Outbox(path, 100)) as outbox:
        StoredAlarms(outbox).store("cut", memory, "1")
        for number in range(3):
            outbox.put("cut", ALARM, {"n": number})


def test_a_seeded_sample_of_damaged_state_folders():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        by_origin = fresh_process.submit(count_outcomes, cases=10, seed=1).result()
    outcomes = [outcome for counts in by_origin.values() for outcome in counts]
    assert "reported" in outcomes
    assert not any(outcome.isupper() for outcome in outcomes)


def test_no_flipped_bit_changes_what_an_outbox_holds_unnoticed(tmp_path):
    def opened():
        outbox = Outbox(path, 100)
        return (StoredAlarms(outbox).recall("cut").memory, outbox.oldest(9)), outbox.take_damage()

    store_alarm(path := tmp_path / "outbox.sqlite")
    (whole, _), rng, noticed = opened(), np.random.default_rng(3), 0
    with path.open("r+b", buffering=0) as file:
        content = file.read(5 * 4096)
        for place in np.flatnonzero(list(content)):
            os.pwrite(file.fileno(), bytes([content[place] ^ 1 << rng.integers(8)]), place)
            (memory, messages), lost = opened()
            os.pwrite(file.fileno(), content[place : place + 1], place)
            assert lost or (memory, messages) == whole
            assert memory in (LATCHED, Memory())
            assert set(messages) <= set(whole[1])
            noticed += bool(lost)
    assert noticed > 500


def test_what_is_intact_in_a_damaged_outbox_is_kept(tmp_path):
    store_alarm(path := tmp_path / "outbox.sqlite")
    path.write_bytes(path.read_bytes().replace(b'{"n": 1}', b'{"n": 3}')[:-4096])
    for lost in ({"outboxes": 1}, {}):
        with closing(Outbox(path, 100)) as outbox:
            assert [stored.payload for stored in outbox.oldest(9)] == ['{"n": 0}', '{"n": 2}']
            assert (StoredAlarms(outbox).recall("cut").memory, outbox.take_damage()) == (LATCHED, lost)


def test_a_long_backlog_is_read_from_the_disk_and_checked_as_it_goes_out(tmp_path):
    with closing(Outbox(path := tmp_path / "outbox.sqlite", 9999)) as outbox:
        for number in range(1500):
            outbox.put("cut", ALARM, {"n": number})
    with closing(Outbox(path, 9999)) as outbox:
        path.write_bytes(path.read_bytes().replace(b'{"n": 1400}', b'{"n": 1401}'))
        messages = wait_for(lambda: len(found := outbox.oldest(9999)) == len(outbox) and found)
        assert [json.loads(stored.payload)["n"] for stored in messages] == [*range(1400), *range(1401, 1500)]
        assert outbox.take_damage() == {"outboxes": 1}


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


def rotate(folder, state):
    """From `bench` to a new key, `next`. Returns the rotation's file."""
    new = keys.load_public(keys.generate(folder / "next")[1]).public_bytes_raw().hex()
    command = SignedCommand(command="rotate", device="bench", sequence=7, new_key=new)
    Keyring(state, [folder / "bench.pub"]).rotate(command.signed(keys.load_private(folder / "bench.key")))
    return next(state.glob("keys/*"))


@pytest.mark.parametrize("is_released", [False, True])
def test_no_damage_to_a_rotation_brings_its_key_back(tmp_path, is_released):
    keys.generate(tmp_path / "bench")
    path, rng = rotate(tmp_path, tmp_path), np.random.default_rng(4)
    path = path.replace(path.with_name(f"{7:016}.json")) if is_released else path
    whole = path.read_bytes()
    for way in WAYS * 200:
        path.write_bytes(whole)
        damage(path, way, rng)
        keyring = Keyring(tmp_path, [tmp_path / "bench.pub"])
        assert (keyring.current, list(keyring.damaged)) == ([], [path])


def test_a_chain_that_the_config_has_cut_is_no_damage(tmp_path):
    for name in ("bench", "fresh"):
        keys.generate(tmp_path / name)
    path = rotate(tmp_path, tmp_path)
    path.replace(path.with_name(f"{7:016}.json"))
    assert Keyring(tmp_path, [tmp_path / "next.pub"]).damaged == {}
    Keyring(tmp_path, [tmp_path / "bench.pub"]).complete_names()
    assert Keyring(tmp_path, [tmp_path / "fresh.pub"]).for_slots == [keys.load_public(tmp_path / "fresh.pub")]


def test_a_damaged_rotation_refuses_flashes_until_it_is_mended_while_the_model_goes_on(tmp_path, refusal):
    rig = FileRig(tmp_path, '{name="cut", source="file:fault.wav"}')
    path, config = rotate(tmp_path, rig.state), load_config(rig.config)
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


def archive_in(folder):
    return Archive(
        DeviceConfig(device="d", state_dir=folder, trusted_keys=[], monitor=[{"name": "m", "source": "a:b"}])
    )


@pytest.mark.parametrize("behind_days", [60, 365, 3 * 365, 50 * 365])
def test_evidence_that_a_slow_clock_dated_is_kept_and_then_expires(tmp_path, behind_days):
    archive_in(tmp_path).keep("m", "e", {".wav": b"sound"})
    os.utime(tmp_path / "evidence/m/e.wav", (time.time() - behind_days * 86_400,) * 2)
    for _ in range(2):
        (archive := archive_in(tmp_path)).tend(time.monotonic() + 29 * 86_400)
        assert archive.evidence_of("e") == {"e.wav": b"sound"}
    archive.tend(time.monotonic() + 31 * 86_400)
    assert archive.evidence_of("e") == {}


def test_damaged_evidence_is_set_aside_and_counted_once(tmp_path):
    shutil.copytree(RELEASED / "device/state/evidence", tmp_path / "evidence", copy_function=shutil.copyfile)
    picture, sound = (min(tmp_path.glob(f"evidence/cut/*.{suffix}")) for suffix in ("png", "wav"))
    damage(picture, "flipped", np.random.default_rng(0))
    damage(sound, "cut", np.random.default_rng(0))
    for expected in (2, 0):
        archive = archive_in(tmp_path)
        assert sum(archive.check_some() for _ in range(20)) == expected
        assert list(archive.evidence_of(picture.stem)) == [f"{picture.stem}.json"]


def test_a_changed_line_of_the_history_is_left_out_and_counted_once(tmp_path):
    events = [{"id": name, "kind": "alarm", "monitor": "m", "at_s": 0} for name in ("one", "two")]
    for event in events:
        History(tmp_path).add(event)
    (path := tmp_path / "history.jsonl").write_bytes(path.read_bytes().replace(b"one", b"onf"))
    for expected in (1, 0):
        history = History(tmp_path)
        assert (history.events(), history.lost_lines) == (events[1:], expected)


def test_evidence_that_cannot_be_saved_is_ill_health_until_it_is_tried_again(tmp_path):
    (tmp_path / "evidence").touch()
    archive = archive_in(tmp_path)
    assert not archive.keep("m", "e", {".wav": b"sound"})
    for later_s, is_full in ((0, True), (61, False)):
        archive.tend(time.monotonic() + later_s)
        assert archive.is_full == is_full
