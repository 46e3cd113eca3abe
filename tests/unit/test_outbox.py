"""The outbox: order, bounds, restarts, a full disk and damage."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.service.storage import outbox_file as module
from edge_app.service.storage.outbox import ALARM, METRICS, ROUTINE, Outbox
from edge_app.system import clock


def numbers(outbox):
    return [json.loads(stored.payload)["n"] for stored in outbox.oldest(10**6)]


def stop_growth(outbox, pages=1):
    """SQLite then fails as it does on a full disk, with the pages that it has."""
    outbox.save()
    outbox._file._db.execute(f"PRAGMA max_page_count = {pages}")


def test_when_it_fills_metrics_go_first_and_alarms_last_and_the_loss_is_counted(tmp_path):
    with closing(Outbox(tmp_path / "o", 4)) as outbox:
        for number, rank in enumerate([ALARM, ROUTINE, METRICS, ROUTINE, ALARM, ALARM, METRICS]):
            outbox.put("m", rank, {"n": number})
            outbox.save()
    with closing(Outbox(tmp_path / "o", 4)) as outbox:
        assert numbers(outbox) == [0, 3, 4, 5]
        assert [outbox.take_lost(), outbox.take_lost()] == [{"m": {"metrics": 2, "events": 1}}, {}]


@given(st.lists(st.sampled_from(["put", "put", "put", "confirm", "save", "restart"]), max_size=25))
def test_it_is_a_queue_whatever_comes_between(tmp_path_factory, actions):
    path = tmp_path_factory.mktemp("outbox") / "o"
    expected = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_RESERVE", "")
        outbox = Outbox(path, 100)
        outbox.save(patience_s=30)
    for number, action in enumerate(actions):
        if action == "put":
            outbox.put("m", ALARM, {"n": number})
            expected.append(number)
        elif action == "confirm":
            outbox.drop([stored.seq for stored in outbox.oldest(2)] * 2)
            del expected[:2]
        elif action == "save":
            outbox.save()
        else:
            outbox.close()
            outbox = Outbox(path, 100)
        assert (numbers(outbox), len(outbox)) == (expected, len(expected))
    outbox.close()


def test_a_full_disk_first_uses_the_reserve_then_memory_and_loses_nothing(tmp_path):
    with closing(Outbox(tmp_path / "o", 1000)) as outbox:
        stop_growth(outbox)
        failing = []
        for number in range(60):
            outbox.put("m", ALARM, {"n": number, "filling": "x" * 50_000})
            outbox.save()
            failing.append(outbox.is_failing)
        assert (failing[30], failing[-1], numbers(outbox)) == (False, True, list(range(60)))
        stop_growth(outbox, 10**6)
    with closing(Outbox(tmp_path / "o", 1000)) as outbox:
        assert numbers(outbox) == list(range(60))


def test_a_damaged_file_is_set_aside_and_owned_up_to_and_so_is_a_later_format(tmp_path):
    (path := tmp_path / "o.sqlite").write_bytes(b"noise" * 1000)
    Outbox(path, 10).close()
    with closing(Outbox(path, 10)) as outbox:
        assert (outbox.take_lost(), outbox.take_damage()) == ({}, {"outboxes": 1})
    assert (tmp_path / "o.damaged").read_bytes() == b"noise" * 1000
    with closing(sqlite3.connect(path)) as later:
        later.execute("PRAGMA user_version = 3")  # which one flipped bit gives too
    content = path.read_bytes()
    with closing(Outbox(path, 10)) as outbox:
        assert outbox.take_damage() == {"outboxes": 1}
    assert (tmp_path / "o.damaged").read_bytes() == content


def test_wall_time_is_distrusted_while_unsynchronized_and_after_a_jump(monkeypatch):
    now = {"uptime_s": 10.0, "offset_s": 1.8e9, "synchronized": False}
    monkeypatch.setattr(clock.time, "monotonic", lambda: now["uptime_s"])
    monkeypatch.setattr(clock.time, "time", lambda: now["uptime_s"] + now["offset_s"])
    monkeypatch.setattr(clock, "is_synchronized", lambda: now["synchronized"])
    monkeypatch.setattr(clock, "_jumps", clock.JumpWatch())
    trusted = []
    for change in ({}, {"synchronized": True}, {"offset_s": 1.7e9}, {"uptime_s": 69.0}, {"uptime_s": 71.0}):
        now |= change
        trusted.append(clock.timestamp()["time_trusted"])  # a new one knows what the others saw
    assert trusted == [False, True, False, False, True]
