"""Which setting a monitor has after a restart."""

import pytest

from edge_app.config.device import DeviceConfig
from edge_app.core.dial import Dial
from edge_app.service.storage.outbox import Outbox
from edge_app.service.storage.stored_dials import StoredDials

TUNED = Dial(sensitivity=2, confirm_ms=700)


@pytest.fixture
def start(tmp_path):
    """Runs a device briefly. Gives its dial, the events of its start, and the damage that it found."""

    def run(tune_to=None, name="m", **keys):
        monitor = {"name": name, "source": "alsa:card", **keys}
        config = DeviceConfig(device="d", state_dir=str(tmp_path), trusted_keys=[], monitor=[monitor])
        outbox = Outbox(tmp_path / "outbox.sqlite", 100)
        stored = StoredDials(outbox, config)
        events = [event.message for _, event in stored.follow_config()]
        if tune_to:
            stored.store(name, tune_to)
        damage = outbox.take_damage()
        outbox.close()
        return stored.dials[name], events, damage

    return run


def test_a_change_outlasts_restarts_and_overrides_the_config(start):
    start(TUNED, sensitivity=4)
    assert start(sensitivity=4) == start(sensitivity=4) == (TUNED, [], {})


def test_a_key_that_is_edited_later_counts_and_the_other_stays_tuned(start):
    start(TUNED, sensitivity=4)
    edited = Dial(sensitivity=6, confirm_ms=700)
    assert start(sensitivity=6) == (edited, ["Tuned by device.toml: sensitivity from 2 to 6."], {})
    assert start(sensitivity=6) == (edited, [], {})
    assert start(sensitivity=4)[0].sensitivity == 4


def test_a_removed_monitors_tuning_does_not_come_back_with_its_name(start):
    start(TUNED)
    start(name="other")
    assert start() == (Dial(), [], {})


def test_a_flipped_bit_is_reported_and_the_config_applies(start, tmp_path):
    start(TUNED, sensitivity=4)
    path = tmp_path / "outbox.sqlite"
    path.write_bytes(path.read_bytes().replace(b'"sensitivity": 2', b'"sensitivity": 3'))
    dial, _, damage = start(sensitivity=4)
    assert (dial, damage) == (Dial(sensitivity=4), {"outboxes": 1})


def test_a_note_out_of_bounds_is_reported_and_the_config_applies(start, tmp_path):
    outbox = Outbox(tmp_path / "outbox.sqlite", 100)
    outbox.note("dial/m", {"dial": {"sensitivity": 0}, "configured": {}})
    outbox.close()
    assert start() == (Dial(), [], {"dials": 1})
