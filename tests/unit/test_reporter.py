"""The queue from the real-time process to the service."""

import threading
from contextlib import suppress
from multiprocessing import Pipe

from edge_app.ipc.messages import EventReport, StateReport
from edge_app.ipc.sender import CAPACITY, Reporter


def test_a_full_queue_keeps_room_for_events_and_counts_what_it_loses():
    ours, theirs = Pipe()
    reporter = Reporter(ours)
    event = EventReport("cut", {"message": "x" * 1000}, None)
    for report, count in ((StateReport("cut", {"label": "x" * 1000}), 2 * CAPACITY), (event, 1000)):
        for _ in range(count):
            reporter.send(report)
    assert reporter.lost_events["cut"] == 0
    for _ in range(CAPACITY):
        reporter.send(event)
    threading.Thread(target=lambda: (reporter.close(30), ours.close())).start()
    kinds = []
    with suppress(EOFError):
        while True:
            kinds.append(type(theirs.recv()))
    assert 0 < reporter.lost_events["cut"] == 1000 + CAPACITY - kinds.count(EventReport)
