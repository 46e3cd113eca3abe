"""The threads that read the sensors."""

import threading

import numpy as np

from edge_app.realtime.reader import read_source
from hw.errors import DeviceLostError
from hw.source import SoundBlock


def test_a_lost_device_is_opened_again():
    class Flaky:
        def __init__(self, start_s):
            self.reads = iter([SoundBlock(np.zeros((8, 1)), 8, start_s), None if start_s else DeviceLostError("gone")])

        def read(self):
            if isinstance(read := next(self.reads), Exception):
                raise read
            return read

        def close(self):
            pass

    arrivals = []
    read_source("alsa:flaky", Flaky, arrivals.append, threading.Event())
    first, lost, second, end = (arrival.content for arrival in arrivals)
    assert (type(lost), end) == (DeviceLostError, None)
    assert second.start_s >= first.end_s + 1
