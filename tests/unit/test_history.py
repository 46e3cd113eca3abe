"""The stored list of recent events that the console shows."""

from edge_app.service.storage.history import KEPT_EVENTS, History


def test_a_changed_line_of_the_history_is_left_out_and_counted_once(tmp_path):
    events = [{"id": name, "kind": "alarm", "monitor": "m", "at_s": 0} for name in ("one", "two")]
    for event in events:
        History(tmp_path).add(event)
    (path := tmp_path / "history.jsonl").write_bytes(path.read_bytes().replace(b"one", b"onf"))
    for expected in (1, 0):
        history = History(tmp_path)
        assert (history.events(), history.lost_lines) == (events[1:], expected)


def test_the_history_outlasts_a_restart_and_a_torn_line_and_stays_bounded(tmp_path):
    history = History(tmp_path)
    for number in range(3 * KEPT_EVENTS):
        history.add({"id": number, "kind": "alarm", "monitor": "m", "at_s": 0, "message": "." * 900})
        if number == 3 * KEPT_EVENTS - 2:
            with (tmp_path / "history.jsonl").open("ab") as file:
                file.write(b'\n{"id": \0\xff')
    assert [event["id"] for event in History(tmp_path).events()] == list(range(2 * KEPT_EVENTS, 3 * KEPT_EVENTS))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 4.3e6
