"""The device's input pins."""

from collections.abc import Sequence

from hw.gpio import Driver, open_inputs

_SETTLED_S = 0.1  # a relay bounces, and a long cable picks up spikes
_BUTTON_SETTLED_S = 0.02  # a finger may be gone again by then


class InputPins:
    """Reads and debounces the input pins, and notices a press of the acknowledge button."""

    def __init__(self, driver: Driver, pins: Sequence[str], button: str | None = None) -> None:
        self._reader = open_inputs(driver, pins)
        self._button = button
        self._levels = {pin: self._reader.read(pin) for pin in pins}
        self._differs_since_s: dict[str, float] = {}
        self.was_pressed = False  # since the poll before. A button that is stuck down acknowledges nothing

    def poll(self, now_s: float) -> dict[str, bool]:
        """Each pin's last settled level."""
        self.was_pressed = False
        for pin, high in self._levels.items():
            settled_s = _BUTTON_SETTLED_S if pin == self._button else _SETTLED_S
            if self._reader.read(pin) == high:
                self._differs_since_s.pop(pin, None)
            elif now_s - self._differs_since_s.setdefault(pin, now_s) >= settled_s:
                self._levels[pin] = not high
                self.was_pressed |= pin == self._button and not high
                del self._differs_since_s[pin]
        return self._levels

    def close(self) -> None:
        self._reader.close()
