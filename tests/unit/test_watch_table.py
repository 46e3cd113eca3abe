"""What `watch` believes."""

import sys
import time

import pytest
from rich.console import Console

from edge_app.system.clock import utc
from edgewarden.remote.session import Message
from edgewarden.remote.watch_table import WatchTable, as_table

NORMAL = {"alarm": "normal", "label": "ok", "alarm_state": "normal", "health": "ok", "cause": None}
ALARMED = NORMAL | {"alarm": "active", "alarm_state": "unacknowledged", "label": "leak"}


def receive(table, device, state, now_s, is_retained=False):
    table.take(Message([device, "m", "state"], state, is_retained), now_s)


def causes(table, now_s):
    return [row.cause for row in table.rows(now_s)]


def test_the_table_believes_only_states_that_keep_coming_and_shows_text_as_text():
    table = WatchTable()
    hostile = ALARMED | {"label": "[red]\x1b[2J"}
    for device, state, is_retained, now_s in (
        ("a", NORMAL, False, 9),
        ("b", NORMAL, True, 9),
        ("c", NORMAL, False, 1),
        ("d", hostile, False, 9),
    ):
        receive(table, device, state, now_s, is_retained)
    rows = table.rows(10)
    assert [(row.device, row.alarm, row.cause) for row in rows] == [
        ("d", "active", ""),
        ("b", "unknown", "stale"),
        ("c", "unknown", "stale"),
        ("a", "normal", ""),
    ]
    console = Console(record=True, width=100, file=sys.stderr)
    console.print(as_table(rows, True, 2))
    assert all(text in console.export_text(clear=False) for text in ("[red]?[2J", "and 2 less urgent"))


@pytest.mark.parametrize("identity", [{}, {"instance": "a"}])
def test_states_that_fall_behind_are_stale_although_they_keep_coming_and_the_clock_is_untrusted(identity):
    table = WatchTable()
    seen = []
    for second in range(30):  # the link carries a third of them in time
        receive(table, "a", NORMAL | identity | {"time_trusted": False, "uptime_s": 500 + second / 3}, second)
        seen += causes(table, second + 0.5)
    assert (seen[:7], set(seen[8:])) == ([""] * 7, {"stale"})
    receive(table, "a", NORMAL | identity | {"uptime_s": 530}, 30)
    assert causes(table, 31) == [""]
    receive(table, "a", NORMAL | dict.fromkeys(identity, "b") | {"uptime_s": 20}, 60)  # after a boot
    assert causes(table, 61) == [""]


@pytest.mark.parametrize(("is_trusted", "cause"), [(True, "stale"), (False, "")])
def test_a_state_that_has_expired_is_stale_at_first_sight_if_its_clock_is_trusted(is_trusted, cause):
    table = WatchTable()
    receive(table, "a", NORMAL | {"time_trusted": is_trusted, "expires": utc(time.time() - 21)}, 0)
    assert causes(table, 0) == [cause]


def test_a_device_on_a_slow_link_is_waited_for_as_long_as_it_says():
    table = WatchTable()
    state = NORMAL | {"valid_s": 12}
    receive(table, "a", state, 0, is_retained=True)
    assert [table.awaits_a_state(11), table.awaits_a_state(13)] == [True, False]
    receive(table, "a", state, 8)
    assert (table.awaits_a_state(8), causes(table, 19), causes(table, 21)) == (False, [""], ["stale"])


@pytest.mark.parametrize("last_word", [{}, {"alarm": "unknown", "health": "failure", "cause": "stopped"}])
def test_an_unacknowledged_alarm_of_a_device_that_is_offline_comes_first_and_is_counted(last_word):
    table = WatchTable()
    receive(table, "a", ALARMED, 0)
    receive(table, "b", NORMAL, 0, is_retained=True)
    receive(table, "z", ALARMED | last_word, 0, is_retained=True)
    table.take(Message(["z", "status"], {"status": "offline", "health": "failure"}, True), 0)
    rows = table.rows(1)
    assert (rows[0].device, rows[0].alarm, rows[0].cause) == ("z", "active", "offline")
    assert "in alarm: 2" in as_table(rows, True).title


def test_two_devices_that_take_turns_under_one_name_are_a_clash_and_neither_hides_the_others_alarm():
    table = WatchTable()
    for second, (instance, state) in enumerate([("a", NORMAL), ("b", ALARMED)] * 3):
        receive(table, "cart", state | {"instance": instance}, second)
        if second >= 2:
            shown = [(row.alarm, row.cause) for row in table.rows(second)]
            assert shown == [("active", "name_clash"), ("unknown", "name_clash")]
    receive(table, "cart", NORMAL | {"instance": "b"}, 30)
    assert causes(table, 30) == [""]


def test_the_location_and_the_dial_have_columns_only_once_a_monitor_has_them():
    table = WatchTable()

    def shown():
        console = Console(record=True, width=120, file=sys.stderr)
        console.print(as_table(table.rows(1), True))
        return console.export_text()

    receive(table, "a", NORMAL | {"sensitivity": 5, "confirm_ms": None, "location": None}, 0)
    assert "Dial" not in shown() and "Location" not in shown()
    receive(table, "b", NORMAL | {"sensitivity": 2, "confirm_ms": 0, "location": "[red]Mill 3"}, 0)
    assert all(text in shown() for text in ("Dial", "sensitivity 2, confirm 0 ms", "[red]Mill 3"))


def test_unusual_follows_named_faults_and_a_baseline_that_waits_is_shown():
    table = WatchTable()
    new = {"alarm": "unknown", "health": "failure", "cause": "no_model", "baseline": "none"}
    states = {
        "a": ALARMED | {"label": "unusual", "priority": "low", "baseline": "confirmed"},
        "b": ALARMED | {"priority": "high"},
        "c": NORMAL | new,
        "d": NORMAL | new | {"health": "check", "cause": "learning", "learning_left_s": 65},
        "e": NORMAL | {"baseline": "provisional"},
    }
    for device, state in states.items():
        receive(table, device, state, 0)
    assert [(row.device, row.baseline) for row in table.rows(1)] == [
        ("b", ""),
        ("a", ""),
        ("c", "not yet monitoring"),
        ("d", "learning, 1:05 left"),
        ("e", "provisional"),
    ]
    assert {row.baseline for row in table.rows(100)} == {""}
