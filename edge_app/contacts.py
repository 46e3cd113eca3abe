"""The device's input pins."""

from collections.abc import Sequence

from hw.gpio import Driver, open_inputs

_SETTLED_S = 0.1  # a relay bounces, and a long cable picks up spikes


class Contacts:
    def __init__(self, driver: Driver, pins: Sequence[str]) -> None:
        self._reader = open_inputs(driver, pins)
        self._levels = dict.fromkeys(pins, False)
        self._differs_since_s: dict[str, float] = {}

    def poll(self, now_s: float) -> dict[str, bool]:
        """Each pin's last settled level."""
        for pin, high in self._levels.items():
            if self._reader.read(pin) == high:
                self._differs_since_s.pop(pin, None)
            elif now_s - self._differs_since_s.setdefault(pin, now_s) >= _SETTLED_S:
                self._levels[pin] = not high
                del self._differs_since_s[pin]
        return self._levels

    def close(self) -> None:
        self._reader.close()
