"""The limit on how long alarms can be suppressed."""

from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.suppression import LISTEN_BETWEEN_S, Suppression
from edge_app.realtime import input_pins


def changes(ask, seconds=300, limit_s=60):
    """When suppression began and ended, with `ask` called every second."""
    suppression = Suppression(limit_s)
    found = []
    for now_s in range(seconds):
        ask(suppression, now_s)
        found += [(now_s, event.cause or event.kind) for event in suppression.tick(now_s, now_s)]
    return found


def test_the_pin_suppresses_while_it_is_high_but_a_stuck_one_only_once():
    assert changes(lambda it, now_s: it.note_pin(5 <= now_s < 25, now_s)) == [(5, "suppress"), (25, "ended")]
    stuck = changes(lambda it, now_s: it.note_pin(now_s != 200, now_s))
    assert stuck == [(0, "suppress"), (60, "limit"), (201, "suppress"), (261, "limit")]


def test_a_command_is_cut_to_the_limit_and_resume_does_not_override_the_pin():
    def ask(suppression, now_s):
        suppression.note_pin(110 <= now_s < 130, now_s)
        if now_s in (0, 100):
            assert suppression.command(1e9, "control room", now_s) == 60
        if now_s == 120:
            suppression.command(0, "control room", now_s)

    assert changes(ask) == [(0, "suppress"), (60, "limit"), (100, "suppress"), (130, "ended")]
    assert changes(lambda it, now_s: it.command(10, "anyone", now_s), limit_s=0) == []


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([None, 0, 3, 500])), min_size=1, max_size=40))
def test_whatever_asks_the_monitor_listens_for_half_a_minute_after_each_limit(pattern):
    suppression = Suppression(60)
    run_s = 0
    unheard_since_s = None
    for now_s in range(600):
        is_high, seconds = pattern[now_s % len(pattern)]
        suppression.note_pin(is_high, now_s)
        if seconds is not None:
            suppression.command(seconds, "a script", now_s)
        suppression.tick(now_s, now_s)
        run_s = 0 if suppression.is_active else run_s + 1
        if run_s >= LISTEN_BETWEEN_S:
            unheard_since_s = None
        elif suppression.is_active:
            unheard_since_s = now_s if unheard_since_s is None else unheard_since_s
            assert now_s - unheard_since_s < 60


def test_a_spike_on_an_input_is_no_request(monkeypatch):
    levels = iter([0, 0, 1, 0, 1, 1, 1, 1, 0, 1])
    monkeypatch.setattr("hw.gpio.NullPins.read", lambda *_: bool(next(levels)))
    inputs = input_pins.InputPins("none", ["GPIO24"])
    assert [inputs.poll(0.04 * count)["GPIO24"] for count in range(9)] == [False] * 6 + [True] * 3
