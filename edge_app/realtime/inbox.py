"""Input on its way from the readers to the real-time loop."""

import threading
from dataclasses import replace

from edge_app.realtime.reader import Arrival
from hw.source import Frame

_CAPACITY = 512  # when it is full the readers wait, and a card then reports an overrun


class Inbox:
    """Keeps all sound, but only the newest frame of each camera."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[Arrival] = []

    def put(self, arrival: Arrival) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < _CAPACITY)
            frame = arrival.content
            if isinstance(frame, Frame):
                for index, (source, older, _) in enumerate(self._waiting):
                    if source == arrival.source and isinstance(older, Frame):
                        del self._waiting[index]
                        arrival = arrival._replace(content=replace(frame, dropped=frame.dropped + older.dropped + 1))
                        break
            self._waiting.append(arrival)
            self._changed.notify_all()

    def take_all(self, timeout_s: float) -> list[Arrival]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, timeout_s)
            arrivals = self._waiting
            self._waiting = []
            self._changed.notify_all()
        return arrivals
