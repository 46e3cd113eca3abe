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


def hear(board, device, state, now_s, is_retained=False):
    board.take(Message([device, "m", "state"], state, is_retained), now_s)


def causes(board, now_s):
    return [row.cause for row in board.rows(now_s)]


def test_the_board_believes_only_states_that_keep_coming_and_shows_text_as_text():
    board, hostile = WatchTable(), ALARMED | {"label": "[red]\x1b[2J"}
    for device, state, is_retained, now_s in (
        ("a", NORMAL, False, 9),
        ("b", NORMAL, True, 9),
        ("c", NORMAL, False, 1),
        ("d", hostile, False, 9),
    ):
        hear(board, device, state, now_s, is_retained)
    rows = board.rows(10)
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
    board, seen = WatchTable(), []
    for second in range(30):  # the link carries a third of them in time
        hear(board, "a", NORMAL | identity | {"time_trusted": False, "uptime_s": 500 + second / 3}, second)
        seen += causes(board, second + 0.5)
    assert (seen[:7], set(seen[8:])) == ([""] * 7, {"stale"})
    hear(board, "a", NORMAL | identity | {"uptime_s": 530}, 30)
    assert causes(board, 31) == [""]
    hear(board, "a", NORMAL | dict.fromkeys(identity, "b") | {"uptime_s": 20}, 60)  # after a boot
    assert causes(board, 61) == [""]


@pytest.mark.parametrize(("is_trusted", "cause"), [(True, "stale"), (False, "")])
def test_a_state_that_has_expired_is_stale_at_first_sight_if_its_clock_is_trusted(is_trusted, cause):
    board = WatchTable()
    hear(board, "a", NORMAL | {"time_trusted": is_trusted, "expires": utc(time.time() - 21)}, 0)
    assert causes(board, 0) == [cause]


def test_a_device_on_a_slow_link_is_waited_for_as_long_as_it_says():
    board, state = WatchTable(), NORMAL | {"valid_s": 12}
    hear(board, "a", state, 0, is_retained=True)
    assert [board.awaits_a_state(11), board.awaits_a_state(13)] == [True, False]
    hear(board, "a", state, 8)
    assert (board.awaits_a_state(8), causes(board, 19), causes(board, 21)) == (False, [""], ["stale"])


@pytest.mark.parametrize("last_word", [{}, {"alarm": "unknown", "health": "failure", "cause": "stopped"}])
def test_an_unacknowledged_alarm_of_a_device_that_is_offline_comes_first_and_is_counted(last_word):
    board = WatchTable()
    hear(board, "a", ALARMED, 0)
    hear(board, "b", NORMAL, 0, is_retained=True)
    hear(board, "z", ALARMED | last_word, 0, is_retained=True)
    board.take(Message(["z", "status"], {"status": "offline", "health": "failure"}, True), 0)
    rows = board.rows(1)
    assert (rows[0].device, rows[0].alarm, rows[0].cause) == ("z", "active", "offline")
    assert "in alarm: 2" in as_table(rows, True).title


def test_two_devices_that_take_turns_under_one_name_are_a_clash_and_neither_hides_the_others_alarm():
    board = WatchTable()
    for second, (instance, state) in enumerate([("a", NORMAL), ("b", ALARMED)] * 3):
        hear(board, "cart", state | {"instance": instance}, second)
        if second >= 2:
            shown = [(row.alarm, row.cause) for row in board.rows(second)]
            assert shown == [("active", "name_clash"), ("unknown", "name_clash")]
    hear(board, "cart", NORMAL | {"instance": "b"}, 30)
    assert causes(board, 30) == [""]
