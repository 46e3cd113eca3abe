"""The queue from the real-time process to the service."""

import threading
from contextlib import suppress
from multiprocessing import Pipe

from edge_app.ipc.messages import CAPACITY, Report, Reporter


def test_a_full_queue_keeps_room_for_events_and_counts_what_it_loses():
    ours, theirs = Pipe()
    reporter = Reporter(ours)
    for kind, count in (("state", 2 * CAPACITY), ("event", 1000)):
        for _ in range(count):
            reporter.send(Report(kind, "cut", bytes(1000)))
    assert reporter.lost_events["cut"] == 0
    for _ in range(CAPACITY):
        reporter.send(Report("event", "cut", bytes(1000)))
    threading.Thread(target=lambda: (reporter.close(30), ours.close())).start()
    kinds = []
    with suppress(EOFError):
        while True:
            kinds.append(theirs.recv().kind)
    assert 0 < reporter.lost_events["cut"] == 1000 + CAPACITY - kinds.count("event")
