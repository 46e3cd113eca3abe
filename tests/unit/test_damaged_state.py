"""An outbox or a key rotation that is damaged is noticed, and what is intact in it is kept."""

import json
import os
from contextlib import closing

import numpy as np
import pytest

from edge_app.core.alarm_memory import Memory
from edge_app.service.storage.outbox import ALARM, Outbox
from edge_app.service.storage.stored_alarms import StoredAlarms
from firmware import keys
from firmware.keyring import Keyring
from tests.support.processes import wait_for
from tests.support.stored_state import LATCHED, WAYS, damage, rotate, store_alarm


def test_no_flipped_bit_changes_what_an_outbox_holds_unnoticed(tmp_path):
    def opened():
        outbox = Outbox(path, 100)
        return (StoredAlarms(outbox).recall("cut").memory, outbox.oldest(9)), outbox.take_damage()

    store_alarm(path := tmp_path / "outbox.sqlite")
    (whole, _) = opened()
    rng = np.random.default_rng(3)
    noticed = 0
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


@pytest.mark.parametrize("is_released", [False, True])
def test_no_damage_to_a_rotation_brings_its_key_back(tmp_path, is_released):
    keys.generate(tmp_path / "bench")
    path = rotate(tmp_path, tmp_path)
    rng = np.random.default_rng(4)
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
